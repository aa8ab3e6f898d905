from tests.support.client import ok


def write(step_id, path, text="hello", **more):
    return {"id": step_id, "capability": "drive.upload", "input": {"files": [{"path": path, "text": text}]}, **more}


def test_a_chain_hands_each_output_to_the_next_step(tenant, script):
    steps = [
        {"id": "art", "capability": "image.generate", "input": {"prompt": "${{ inputs.prompt }}"}, "check": "images"},
        {
            "id": "keep",
            "capability": "drive.upload",
            "input": {"files": [{"path": "a.png", "source": "${{ steps.art.images[0].id }}"}]},
        },
    ]
    given = {"steps": steps, "inputs": {"prompt": script.prompt}, "output": "steps.keep.files[0].path"}
    run = ok(tenant.run("workflow.run", given, wait=50))
    assert (run["status"], run["output"]["result"], run["credits"]["charged"]) == ("succeeded", "a.png", 10)
    assert tenant.usage()["credits"]["charged"] == 10


def test_a_failed_check_is_undone_and_the_run_resumes_once_it_is_mended(tenant, script):
    art = {"id": "art", "capability": "image.generate", "input": {"prompt": script.prompt}}
    steps = [art, write("note", "a.txt", after=["art"], check="length(files) == `2`")]
    run = ok(tenant.run("workflow.run", {"steps": steps, "on_failure": "undo"}, wait=50))
    assert (run["error"]["code"], run["output"]["steps"]["note"]["undone"]) == ("check_failed", True)
    assert tenant.finish("drive.list", {})["output"]["files"] == []

    steps[1]["check"] = "files"
    again = ok(tenant.run("workflow.run", {"steps": steps, "resume_from": run["id"]}, wait=50))
    assert (again["status"], again["credits"]["charged"], len(script.accepted)) == ("succeeded", 0, 1)
    assert len(tenant.finish("drive.list", {})["output"]["files"]) == 1
