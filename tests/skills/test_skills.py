import io
import zipfile

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from capgate.content.skill_md import front_of
from tests.mcp.clients import Wire
from tests.support import media
from tests.support.client import ok, refusal
from tests.support.mcp_server import found

MD = "---\nname: keep-note\ndescription: Files a meeting's minutes on the drive.\n---\n# Keep a note\n\nPass `text`.\n"
TESTS = [{"inputs": {"text": "hello"}, "check": "steps.keep.files[0].path == 'minutes.txt'"}]


def steps(path="minutes.txt"):
    return [
        {"id": "keep", "capability": "drive.upload", "input": {"files": [{"path": path, "text": "${{ inputs.text }}"}]}}
    ]


def saved(tenant, **fields):
    return tenant.succeed("skill.save", {"skill_md": MD, **fields})


def active(tenant, **fields):
    return tenant.succeed("skill.activate", saved(tenant, **fields))


def get(tenant, **fields):
    return tenant.succeed("skill.get", {"name": "keep-note", **fields})


def test_a_skills_whole_life_is_in_the_audit(tenant):
    agent = Wire(tenant)

    def path_of_a_run():
        run = agent.run(
            "skill.run", {"name": "keep-note", "inputs": {"text": "x"}}, select="steps.keep.output.files[0].path"
        )
        return run["output"]

    broken = saved(tenant, steps=steps("minuts.txt"), tests=TESTS)
    assert "not been run" in tenant.finish("skill.activate", broken)["error"]["detail"]
    tested = tenant.succeed("skill.test", broken)
    assert (tested["passed"], tested["results"][0]["reason"][-9:]) == (False, "is false.")
    assert tenant.finish("skill.activate", broken)["error"]["code"] == "conflict"
    assert "keep-note" not in agent.find(query="file the minutes of a meeting")
    refusal(tenant.run("skill.run", {"name": "keep-note"}), 409, "conflict")

    mended = saved(tenant, steps=steps(), tests=TESTS * 2)
    assert [result["passed"] for result in tenant.succeed("skill.test", mended)["results"]] == [True, True]
    tenant.succeed("skill.activate", mended)
    assert agent.find(query="file the minutes of a meeting").startswith('skill.run(name="keep-note", inputs={text})')
    assert "Pass `text`." in agent.find(name="skill:keep-note") == agent.find(name="keep-note")
    assert path_of_a_run() == "minutes.txt"

    active(tenant, steps=steps("new.txt"))
    assert path_of_a_run() == "new.txt"
    tenant.succeed("skill.activate", mended)
    assert path_of_a_run() == "minutes.txt"

    record = [(each["version"], each["tests"], each["stats"]["runs"]) for each in get(tenant)["versions"]]
    assert record == [(3, "none", 1), (2, "passed", 2), (1, "failed", 0)]
    events = reversed(tenant.owner.all("/v1/audit"))
    told = [f"{each['type'][6:]} {each['data']['version']}" for each in events if each["type"].startswith("skill.")]
    assert told == [
        "saved 1",
        "tested 1",
        "saved 2",
        "tested 2",
        "activated 2",
        "saved 3",
        "activated 3",
        "activated 2",
    ]


def test_a_versions_record_is_its_real_runs_and_ratings(tenant, script):
    art = {
        "id": "art",
        "capability": "image.generate",
        "input": {"prompt": script.prompt, "count": "${{ inputs.count }}"},
    }
    active(tenant, steps=[art | {"check": "length(images) == `1`"}])
    good, bad = (tenant.finish("skill.run", {"name": "keep-note", "inputs": {"count": count}}) for count in (1, 2))
    assert bad["error"]["code"] == "check_failed"
    for rating in ("bad", "good", "good"):
        tenant.succeed("feedback.send", {"job_id": good["id"], "rating": rating})
    step = bad["output"]["steps"]["art"]["job_id"]
    tenant.succeed("feedback.send", {"job_id": step, "rating": "bad", "note": "Two kites."})
    active(tenant, steps=[art])
    assert get(tenant, version=1)["stats"] == {"runs": 2, "succeeded": 1, "credits": 30, "good": 1, "bad": 1}
    assert get(tenant)["stats"]["runs"] == 0
    (said,) = tenant.succeed("feedback.list", {"job_id": step})["feedback"]
    assert (said["skill"], said["version"], said["note"]) == ("keep-note", 1, "Two kites.")
    assert len(tenant.succeed("feedback.list", {"skill": "keep-note"})["feedback"]) == 4
    assert (tenant.succeed("memory.search", {})["memories"], get(tenant, version=1)["skill_md"]) == ([], MD)


def test_the_version_that_was_approved_is_the_one_that_runs(tenant):
    active(tenant, steps=steps())
    ok(tenant.owner.request("PUT", "/v1/policy", json={"rules": [{"capability": "skill.run", "action": "approve"}]}))
    run = tenant.start("skill.run", {"name": "keep-note", "inputs": {"text": "x"}})
    active(tenant, steps=steps("swapped.txt"))
    ok(tenant.owner.post(f"/v1/jobs/{run['id']}/approve"))
    assert tenant.ended(run)["output"]["steps"]["keep"]["output"]["files"][0]["path"] == "minutes.txt"


def test_faults_in_steps_tests_and_inputs_are_refused_beforehand(tenant):
    given = {
        "skill_md": MD,
        "steps": [*steps(), {"id": "x", "capability": "drive.lst"}],
        "tests": [{"check": "steps.keep.fils"}],
    }
    problem = refusal(tenant.run("skill.save", given), 422, "invalid_input")
    assert [each["field"] for each in problem["errors"]] == ["input.steps.1.capability", "input.tests.0.check"]
    share = {"id": "x", "capability": "drive.share", "input": {"path": "a", "password": "open-sesame"}}
    assert (
        "inputs.password"
        in refusal(tenant.run("skill.save", {"skill_md": MD, "steps": [share]}), 422, "invalid_input")["detail"]
    )
    active(tenant, steps=steps())
    assert (
        "'txet'?"
        in refusal(tenant.run("skill.run", {"name": "keep-note", "inputs": {"txet": 1}}), 422, "invalid_input")[
            "detail"
        ]
    )


def zipped(files):
    with io.BytesIO() as buffer:
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return media.data_uri(buffer.getvalue())


def test_a_folder_zipped_on_windows_or_macos_saves_like_a_clean_one(tenant):
    windows = {"keep-note\\SKILL.md": "\ufeff" + MD.replace("\n", "\r\n"), "keep-note\\references\\style.md": "Short."}
    mac = {
        "keep-note/SKILL.md": MD,
        "keep-note/references/style.md": "Short.",
        "keep-note/.DS_Store": "x",
        "__MACOSX/keep-note/._SKILL.md": "x",
    }
    saved(tenant, files=[{"path": "references/style.md", "text": "Short."}])
    for files in (windows, mac):
        tenant.succeed("skill.save", {"archive": zipped(files)})
    read = [get(tenant, version=number) for number in (1, 2, 3)]
    assert (
        len(
            {
                (each["skill_md"], *((file["path"], file["artifact"]["sha256"]) for file in each["files"]))
                for each in read
            }
        )
        == 1
    )
    error = tenant.finish("skill.save", {"archive": zipped({"a/SKILL.md": MD, "b/SKILL.md": MD})})["error"]
    assert "pack one skill's folder" in error["detail"]


def test_changes_are_undone_newest_first_and_numbers_are_never_reused(tenant):
    save = tenant.finish("skill.save", {"skill_md": MD, "files": [{"path": "a.txt", "text": "abc"}]})
    activate = tenant.finish("skill.activate", save["output"])
    delete = tenant.finish("skill.delete", {"name": "keep-note"})
    assert tenant.succeed("skill.list", {})["skills"] == []
    assert tenant.finish("job.undo", {"job_id": activate["id"]})["error"]["code"] == "conflict"
    tenant.succeed("job.undo", {"job_id": delete["id"]})
    assert (found(tenant, "meeting minutes")[0], len(get(tenant)["files"])) == ("skill:keep-note", 1)
    tenant.succeed("job.undo", {"job_id": activate["id"]})
    assert "skill:keep-note" not in found(tenant, "meeting minutes")
    assert tenant.succeed("skill.list", {"query": "minutes"})["skills"][0]["active_version"] is None
    tenant.succeed("job.undo", {"job_id": save["id"]})
    assert saved(tenant)["version"] == 2
    ok(tenant.owner.post("/v1/storage/purge"))
    assert tenant.usage()["storage"]["used"] == 0


def test_no_tenant_finds_anothers_skills_or_rates_its_jobs(gateway, tenant):
    active(tenant)
    other, job = gateway.tenant(), tenant.finish("skill.get", {"name": "keep-note"})
    assert "skill:keep-note" not in found(other, "meeting minutes")
    assert other.succeed("skill.list", {"query": "minutes"})["skills"] == []
    assert other.finish("skill.get", {"name": "keep-note"})["error"]["code"] == "not_found"
    refusal(other.get("/v1/capabilities/skill:keep-note"), 404, "not_found")
    refusal(other.run("feedback.send", {"job_id": job["id"], "rating": "bad"}), 404, "not_found")
    tenant.succeed("feedback.send", {"job_id": job["id"], "rating": "good"})
    assert (get(tenant)["stats"]["good"], other.succeed("feedback.list", {})["feedback"]) == (1, [])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('---\nname: a\ndescription: "\\UFFFFFFFF"\n---\n', "not YAML"),
        ("# No front matter", "between two lines of ---"),
        ("---\nname: Keep Note\ndescription: x\n---\n", "as in 'keep-note'"),
        ("---\nname: a\n---\n", "needs a `description:`"),
        ("---\nname: a\ndescription: Use when: always\n---\n", "not YAML in line 3"),
    ],
)
def test_a_bad_skill_md_says_how_to_mend_it(text, words):
    with pytest.raises(ValueError, match=words):
        front_of(text)


@given(st.text(st.characters(exclude_categories=["Cs", "Cc"]), min_size=1, max_size=60).filter(str.strip))
def test_any_description_is_read_as_it_was_written(description):
    front = yaml.safe_dump({"name": "no", "description": description}, allow_unicode=True)
    assert front_of(f"---\n{front}---\nText\n---\n") == ("no", description.strip())
