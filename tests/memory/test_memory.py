import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capgate.capabilities.memory.moving import lines_in
from tests.support import media, needs
from tests.support.client import ok, refusal
from tests.support.waiting import eventually


def save(tenant, text, **fields):
    return tenant.succeed("memory.save", {"text": text, **fields})["memory"]


def texts(tenant, **asked):
    return [memory["text"] for memory in tenant.succeed("memory.search", asked)["memories"]]


def undo(tenant, job_id):
    return tenant.finish("job.undo", {"job_id": job_id})


def test_a_memory_shows_who_wrote_it_and_is_found_at_once_on_any_process(gateway, tenant):
    job = ok(
        tenant.run(
            "memory.save", {"text": "Invoices go to Dana.", "tags": ["money"]}, headers={"Capgate-Agent": "clerk"}
        )
    )
    save(tenant, "发票寄到上海办公室")
    other = tenant.on(gateway.urls[1])
    memory = other.succeed("memory.search", {"query": "invoice"})["memories"][0]
    assert (memory["job_id"], memory["agent"], memory["version"], memory["tags"]) == (job["id"], "clerk", 1, ["money"])
    assert texts(other, query="上海")[0] == "发票寄到上海办公室"
    assert (
        texts(other, tags=["money"]) == texts(other, query="invoice 上海", tags=["money"]) == ["Invoices go to Dana."]
    )
    stranger = gateway.tenant()
    assert texts(stranger, query="invoice") == texts(stranger) == []
    assert stranger.finish("memory.delete", {"id": memory["id"]})["error"]["code"] == "not_found"


def test_saving_gives_back_what_it_may_contradict(tenant):
    needs.embedding_model()
    save(tenant, "The brand colour is teal.")
    save(tenant, "Deploys are frozen on Fridays.")
    similar = tenant.succeed("memory.save", {"text": "Our brand's main color is orange now."})["similar"]
    assert [memory["text"] for memory in similar] == ["The brand colour is teal."]
    assert texts(tenant, query="when may I release software")[0] == "Deploys are frozen on Fridays."


@pytest.mark.parametrize("asked", [{}, {"query": "fact"}])
def test_pages_give_each_memory_once(tenant, asked):
    for number in range(7):
        save(tenant, f"fact {number}")
    seen, cursor = [], {}
    while cursor != {"cursor": None}:
        page = tenant.succeed("memory.search", asked | cursor | {"limit": 3})
        seen, cursor = seen + [memory["text"] for memory in page["memories"]], {"cursor": page["next_cursor"]}
    assert sorted(seen) == [f"fact {n}" for n in range(7)]


def test_corrections_check_their_version_and_are_undone_newest_first(tenant):
    first = save(tenant, "one", tags=["kept"])
    second = save(tenant, "two", id=first["id"], if_version=1)
    assert (second["version"], second["tags"]) == (2, ["kept"])
    assert (
        tenant.finish("memory.save", {"text": "late", "id": first["id"], "if_version": 1})["error"]["code"]
        == "conflict"
    )
    assert undo(tenant, first["job_id"])["error"]["code"] == "conflict"
    undo(tenant, second["job_id"])
    assert texts(tenant, query="one") == ["one"]
    gone = undo(tenant, first["job_id"])
    assert texts(tenant) == []
    undo(tenant, gone["id"])
    assert texts(tenant) == ["one"]


def test_an_expired_memory_is_never_returned_and_is_then_dropped(gateway, tenant):
    refusal(tenant.run("memory.save", {"text": "x", "expires_at": "2020-01-01T00:00:00Z"}), 422, "invalid_input")
    save(tenant, "The door code is 4711.", expires_at=(datetime.now(UTC) + timedelta(hours=1)).isoformat())
    assert texts(tenant, query="door code")
    gateway.sql("UPDATE memories SET expires_at = now() WHERE tenant_id = $1", tenant.id)
    assert texts(tenant, query="door code") == texts(tenant) == []
    assert tenant.succeed("memory.export", {})["artifact"]["size"] == 0
    eventually(lambda: not gateway.sql("SELECT 1 FROM search_entries WHERE tenant_id = $1", tenant.id))


def test_deletion_erases_every_version_from_jobs_and_deliveries(gateway, tenant, receiver):
    ok(tenant.post("/v1/webhooks", {"url": receiver.url + "/hook"}), 201)
    first = save(tenant, 'The zebra\'s name is "Ünal".\nKeep it quiet.')
    save(tenant, "The zebra's name is Quagga.", id=first["id"])
    kept = save(tenant, "The horse's name is Quentin.")
    tenant.finish("memory.save", {"text": "The zebra lost this race.", "id": first["id"], "if_version": 1})
    note = {"files": [{"path": "a.txt", "text": "Known: ${{ steps.recall.memories[0].text }}"}]}
    steps = [
        {"id": "recall", "capability": "memory.search", "input": {"query": "Quagga"}},
        {"id": "note", "capability": "drive.upload", "input": note},
    ]
    tenant.succeed("workflow.run", {"steps": steps, "output": "steps.recall.memories[0].text"})

    def record():
        tables = [
            ("jobs", "t::text"),
            ("events", "t::text"),
            ("search_entries", "text"),
            ("deliveries", "convert_from(body, 'UTF8')"),
        ]
        return str(
            [gateway.sql(f"SELECT {what} FROM {table} t WHERE tenant_id = $1", tenant.id) for table, what in tables]
        )

    assert "zebra" in record()
    deleted = tenant.finish("memory.delete", {"id": first["id"]})
    assert (deleted["status"], deleted["undoable"]) == ("succeeded", False)
    assert "zebra" not in record()
    assert texts(tenant, query="name") == [tenant.job({"id": kept["job_id"]})["input"]["text"]] == [kept["text"]]
    refusal(tenant.run("job.undo", {"job_id": first["job_id"]}), 409, "conflict")


def test_an_export_imports_whole_after_a_windows_editor(gateway, tenant):
    save(tenant, "Line one\r\nline two \u2028 and 图表🎨", tags=["a", "ü"], expires_at="2999-01-01T00:00:00Z")
    save(tenant, "  Spaces stay.  ")
    exported = gateway.http.get(tenant.succeed("memory.export", {})["artifact"]["url"]).content
    saved = b"\xef\xbb\xbf" + exported.replace(b"\n", b"\r\n\r\n")
    other = gateway.tenant()
    source = {"source": other.upload(saved, "memories.jsonl")["id"]}
    job = other.finish("memory.import", source)
    assert job["output"] == {"count": 2, "skipped": 0}

    def whole(client):
        memories = client.succeed("memory.search", {})["memories"]
        return [[memory[field] for field in ("id", "text", "tags", "expires_at")] for memory in memories]

    assert whole(other) == whole(tenant)
    assert other.succeed("memory.import", source) == {"count": 0, "skipped": 2}
    undo(other, job["id"])
    assert texts(other) == []


def test_bad_lines_are_named_and_nothing_is_imported(tenant):
    content = b'{"text": "fine"}\n\n{"text": \n{"txt": "a"}\n{"text": "a\\u0000"}\n[]'
    error = tenant.finish("memory.import", {"source": media.data_uri(content)})["error"]
    assert error["code"] == "invalid_input"
    assert [number for number in range(1, 8) if f"line {number}:" in error["detail"]] == [3, 4, 5, 6]
    assert texts(tenant) == []


@given(
    st.lists(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1).filter(str.strip)),
    st.sampled_from(["\n", "\r\n", "\r", "\n \n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_survives_any_way_of_saving(saved, end, encoding):
    content = end.join(json.dumps({"text": text}, ensure_ascii=False) for text in saved).encode(encoding)
    assert [line.text for line in lines_in(content, 1000)] == saved


def test_deletion_reaches_a_resumed_run_a_waiting_save_and_an_undone_memory(gateway, tenant):
    steps = [{"id": "keep", "capability": "memory.save", "input": {"text": "The zebra sleeps at noon."}}]
    first = tenant.finish("workflow.run", {"steps": steps})
    memory = first["output"]["steps"]["keep"]["output"]["memory"]
    tenant.succeed("workflow.run", {"steps": steps, "resume_from": first["id"], "output": "steps.keep.memory.text"})
    undone = save(tenant, "The zebra has a secret.")
    undo(tenant, undone["job_id"])
    ok(tenant.owner.request("PUT", "/v1/policy", json={"rules": [{"capability": "memory.save", "action": "approve"}]}))
    tenant.start("memory.save", {"id": memory["id"], "text": "The zebra sleeps at night."})
    for each in (memory, undone):
        tenant.succeed("memory.delete", {"id": each["id"]})
    assert "zebra" not in str(gateway.sql("SELECT t::text FROM jobs t WHERE tenant_id = $1", tenant.id))
    assert not tenant.job(first)["undoable"]
    assert tenant.finish("memory.delete", {"id": undone["id"]})["error"]["code"] == "not_found"


def test_a_save_that_made_a_memory_expire_can_be_undone(gateway, tenant):
    lasting = save(tenant, "Keep this.")
    brief = save(tenant, "Gone soon.", id=lasting["id"], expires_at="2999-01-01T00:00:00Z")
    gateway.sql("UPDATE memories SET expires_at = now() WHERE tenant_id = $1", tenant.id)
    undo(tenant, brief["job_id"])
    assert texts(tenant) == ["Keep this."]
