import asyncio
import subprocess

from hypothesis import given
from hypothesis import strategies as st

from capgate.runtime.search import words
from capgate.runtime.search.cache import Cached, IndexCache
from capgate.runtime.search.embedder import Embedder
from capgate.runtime.search.entry import Entry
from capgate.runtime.search.ranking import Document, Index
from tests.support import needs
from tests.support.client import ok
from tests.support.gateway import CAPGATE
from tests.support.mcp_server import found, settled, tool
from tests.support.waiting import eventually

TOOLS = [
    tool("get_forecast", "Gives the weather for the coming days."),
    tool("createInvoice", "Bills a customer."),
    tool("t1", "查询火车票余票信息"),
    tool("t2", "会議室を予約します"),
    tool("t3", "고객에게 문자 메시지를 보냅니다"),
]


def test_a_tool_is_found_by_meaning_with_no_word_in_common(tenant, server):
    needs.embedding_model()
    server.mount(tenant, TOOLS)
    assert found(tenant, "will it rain tomorrow")[0] == "mcp.wiki.get_forecast"


def test_names_and_scripts_without_spaces_are_found_on_every_process(gateway, tenant, server):
    server.mount(tenant, TOOLS)
    for query, name in {
        "invoices": "createInvoice",
        "帮我买火车票": "t1",
        "会議室の予約": "t2",
        "문자 보내기": "t3",
    }.items():
        assert [found(tenant.on(url), query)[0] for url in gateway.urls] == [f"mcp.wiki.{name}"] * 2


def test_among_near_ties_what_has_succeeded_comes_first(tenant, server):
    for name in ("east", "west"):
        server.mount(tenant, [tool("lookup", "Finds a customer's address."), tool("ping", "Checks a host.")], name=name)
    first, second = found(tenant, "customer address")[:2]
    server.results["lookup"] = {"content": [], "isError": True}
    for _ in range(8):
        tenant.finish(first, {})
    server.results.clear()
    for name in (second, "mcp.east.ping") * 8:
        tenant.succeed(name, {})
    assert found(tenant, "customer address")[:2] == [second, first]


def test_a_text_is_embedded_once(gateway, tenant, server):
    needs.embedding_model()
    server.mount(tenant, TOOLS[:2])
    # A vector that no model gave shows whether one is asked again.
    gateway.sql("UPDATE search_entries SET vector = $2 WHERE tenant_id = $1", tenant.id, mark := bytes(768))
    server.tools["wiki"] = [*TOOLS[:2], tool("new")]
    ok(tenant.owner.post("/v1/servers/wiki/refresh"))
    settled(tenant, "wiki")
    server.mount(tenant, TOOLS[:1], name="copy")
    rows = gateway.sql("SELECT id, vector FROM search_entries WHERE tenant_id = $1", tenant.id)
    assert [row["id"] for row in rows if row["vector"] != mark] == ["mcp.wiki.new"]


def test_without_its_model_search_goes_by_keywords_and_catches_up_later(launch, server, tmp_path):
    model, gateway = needs.embedding_model(), launch(embedding_model=tmp_path)
    tenant = gateway.tenant()
    assert server.mount(tenant, TOOLS)["status"] == "ready"
    assert found(tenant, "weather")[0] == "mcp.wiki.get_forecast"
    assert "mcp.wiki.get_forecast" not in found(tenant, "will it rain tomorrow")
    doctor = subprocess.run([*CAPGATE, "doctor"], env=gateway.environment, capture_output=True, text=True)
    assert f"by keywords alone: {tmp_path} cannot be loaded" in doctor.stdout

    def stored():
        return [tuple(row) for row in gateway.sql("SELECT vector, xmin::text FROM search_entries ORDER BY id")]

    gateway.workers[0].kill()
    gateway.start_worker(embedding_model=model)
    embedded = eventually(lambda: all(vector for vector, _ in stored()) and settled(tenant, "wiki") and stored())
    gateway.workers[-1].kill()
    gateway.start_worker(embedding_model=model)
    server.mount(gateway.tenant(), [tool("later")], name="zeta")
    assert stored()[: len(embedded)] == embedded


def test_a_folder_may_hold_the_two_files_side_by_side(tmp_path):
    for file in ("onnx/model.onnx", "tokenizer.json"):
        (tmp_path / file.rpartition("/")[2]).symlink_to(needs.embedding_model() / file)

    async def embed():
        embedder = Embedder(str(tmp_path))
        assert await embedder.is_ready()
        return await embedder.embed(["a dog", "a puppy", "a tax form"])

    dog, puppy, form = asyncio.run(embed())
    assert dog @ puppy > dog @ form


def index_of(*texts):
    return Index([Document.of(Entry(id=str(number), text=text)) for number, text in enumerate(texts)])


def test_the_indexes_in_memory_stay_within_their_limit_and_the_used_ones_stay():
    one = Cached(index_of("a kite", "a boat"), 1)
    cache = IndexCache(10 * one.index.size)
    for number in range(100):
        cache.put((str(number), "shelf"), one)
        assert cache.get(("0", "shelf"))
    assert cache.size == 10 * one.index.size
    assert [number for number in range(100) if cache.get((str(number), "shelf"))] == [0, *range(91, 100)]


@given(st.lists(st.text(max_size=30), max_size=5), st.text(max_size=30))
def test_a_text_matches_just_when_it_shares_a_term_with_the_query(texts, query):
    scores = index_of(*texts).scores(query, None)
    assert [score > 0 for score in scores] == [bool(set(words.of(text)) & set(words.of(query))) for text in texts]


def test_a_model_that_fails_without_a_word_keeps_nobody_waiting(monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(Embedder, "_locate", fail)
    embedder = Embedder("/a/model")
    assert not asyncio.run(embedder.is_ready(5))
    assert embedder.lack == "/a/model cannot be loaded: MemoryError"
