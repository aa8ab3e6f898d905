"""`capgate run flow.yaml`."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.docs import pages
from tests.support import media
from tests.support.client import ok

FLOW = """\
inputs:
  prompt: a fox
  name: "1"
  photo: photo.png
steps:
  - id: art
    capability: image.generate
    input:
      prompt: ${{ inputs.prompt }}
      aspect_ratio: 16:9
  - id: small
    capability: image.transform
    after: [art]
    input:
      image: photo.png
      width: 8
  - id: keep
    capability: drive.upload
    input:
      files:
        - path: ${{ inputs.name }}
          source: ${{ steps.small.images[0].id }}
        - path: ${{ inputs.photo }}
          source: ${{ inputs.photo }}
    check: files
output: steps.keep.files[].path
"""


@pytest.fixture(autouse=True)
def flow(shell):
    Path("photo.png").write_bytes(media.image())
    Path("my flow.yaml").write_text(FLOW)
    return Path("my flow.yaml")


def states(done):
    """The last that was said of each step."""
    return dict(re.findall(r"^(\S+) +\w+\.\w+  +([a-z]+(?: [a-z]+)*)", done.err, re.MULTILINE))


def test_a_file_runs_with_its_local_files_and_flags_set_single_inputs(shell, flow, tenant):
    done = shell("run", flow, "--inputs", "name=1.10")
    assert sorted(done.json["output"]["result"]) == ["1.10", "photo.png"]
    assert states(done) == dict.fromkeys(["art", "small", "keep"], "succeeded")
    assert re.search(r"^art +image.generate +succeeded +10 credits", done.err, re.MULTILINE)
    assert "\x1b" not in done.err
    assert tenant.succeed("drive.read", {"path": "photo.png"})["artifact"]["size"] == len(media.image())


def test_the_long_form_is_the_same_request(shell, flow):
    first = shell("run", flow, "--idempotency-key", "k", "--inputs", "name=2").json
    words = ["run", "workflow.run", "--inputs", "name=2", "--idempotency-key", "k", "--input"]
    assert shell(*words, f"@{flow}").json["id"] == shell(*words, "-", stdin=FLOW.encode()).json["id"] == first["id"]


def test_a_failure_names_the_step_and_its_command_resumes_without_buying_or_uploading_again(shell, flow, script):
    flow.write_text(FLOW.replace("check: files", "check: files[2]"))
    failed = shell("run", flow, "--inputs", f"prompt={script.prompt} it's", "--idempotency-key", "k")
    assert (failed.code, states(failed)["keep"]) == (1, "failed its check")
    assert "Step 'keep' did not pass" in failed.err
    assert '"resume_from"' not in failed.err
    again = shell(*shlex.split(failed.err.rpartition("\nResume: capgate ")[2]))
    command = shlex.split(again.err.rpartition("\nResume: capgate ")[2])
    assert (again.code, command.count("--resume-from"), command[-1]) == (1, 1, json.loads(again.out)["id"])

    flow.write_text(FLOW.replace("steps:\n", "steps:\n  - {id: new, capability: page.list}\n"))
    done = shell(*command)
    assert (done.json["credits"]["charged"], len(script.accepted)) == (0, 1)
    assert states(done) == {"new": "succeeded"} | dict.fromkeys(["art", "small", "keep"], "reused")

    Path("photo.png").write_bytes(media.image(format="JPEG"))
    assert states(shell(*command))["small"] == "succeeded"


def test_the_command_to_resume_holds_no_password(shell, flow):
    flow.write_text("steps: [{id: a, capability: page.list, check: sites}]")
    failed = shell("run", flow, "--inputs", "password=hunter22")
    assert "--inputs AS_BEFORE --resume-from" in failed.err
    assert "hunter22" not in failed.err


def test_all_faults_are_named_by_their_lines_and_nothing_is_kept(shell, flow, tenant):
    flow.write_text(FLOW.replace("image.generate", "image.generat").replace("width", "widht"))
    done = shell("run", flow)
    assert done.code == 2
    assert "my flow.yaml, line 7 (steps.0.capability): " in done.err
    assert "\nmy flow.yaml, line 16 (steps.1.input.widht): " in done.err
    assert tenant.all("/v1/jobs") == tenant.all("/v1/artifacts") == []


def test_a_missing_file_is_named(shell, flow):
    assert "There is no file 'flow.yml'" in shell("run", "flow.yml").complaint(9)
    Path("photo.png").unlink()
    assert "line 15 (steps.1.input.image): there is no file 'photo.png'" in shell("run", flow).complaint(9)


def test_files_in_a_list_among_the_inputs_are_uploaded(shell, flow, tenant):
    flow.write_text("steps: [{id: a, capability: drive.upload, input: {files: '${{ inputs.all }}'}}]")
    done = shell("run", flow, "--inputs", '{"all": [{"path": "a.png", "source": "photo.png"}]}')
    assert done.json["status"] == "succeeded"
    assert tenant.succeed("drive.read", {"path": "a.png"})["artifact"]["size"] == len(media.image())


def test_a_waiting_step_gives_its_link_and_a_script_is_not_kept_waiting(shell, flow, tenant):
    rules = [{"capability": "drive.upload", "action": "approve"}]
    ok(tenant.owner.request("PUT", "/v1/policy", json={"rules": rules}))
    done = shell("run", flow)
    run, (step,) = json.loads(done.out), tenant.all("/v1/jobs", status="awaiting_approval")
    assert (done.code, states(done)["keep"]) == (8, "awaiting approval")
    assert f"A person must approve a step of {run['id']} at {step['approval']['url']}" in done.err
    ok(tenant.owner.post(f"/v1/jobs/{step['id']}/approve", {}))
    assert shell("job", run["id"], "--wait").json["status"] == "succeeded"


def test_a_person_sees_a_bar_each_step_and_then_the_result_alone(shell, flow):
    shown = shell.at_a_terminal("run", str(flow))
    assert "━" in shown
    assert re.search(r"small +image.transform +succeeded", shown)
    assert "- photo.png" in shown
    assert "job_id" not in shown


def test_the_workflow_in_the_served_skill_runs(shell, flow, gateway):
    (block,) = pages.blocks(gateway.anonymous.get("/SKILL.md").text, "yaml")
    flow.write_text(block.text)
    assert shell("run", flow, "--select", "result").json == "fox.png"


def test_a_skills_run_shows_its_skipped_steps_and_how_to_resume(shell, tenant):
    steps = [
        {"id": "look", "capability": "drive.list", "input": {}, "check": "`false`"},
        {"id": "again", "capability": "drive.list", "input": {}, "after": ["look"]},
    ]
    skill_md = "---\nname: look-twice\ndescription: Lists the drive.\n---\nIt takes nothing.\n"
    tenant.succeed("skill.activate", tenant.succeed("skill.save", {"skill_md": skill_md, "steps": steps}))
    said = shell("run", "skill.run", "--name", "look-twice").err
    assert re.search(r"^look .* failed its check\nagain +skipped", said, re.MULTILINE), said
    assert "Resume: capgate run skill.run --name look-twice --resume-from job_" in said
