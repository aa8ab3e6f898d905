def listing(step_id, **more):
    return {"id": step_id, "capability": "drive.list", **more}


def test_all_faults_come_back_at_once_each_with_its_place(tenant):
    steps = [
        listing("first", capability="drive.lst", after=["second"]),
        listing("second", input={"a": "${{ steps.first.x }}", "b": "${{ steps.frist.x }}"}, check="${{ files }}"),
        listing("second", capability="workflow.run", input={"a": "${{ inputs.nme }}", "b": "${{ steps.first"}),
    ]
    answer = tenant.run("workflow.run", {"steps": steps, "inputs": {"name": 1}, "output": "steps.["})
    assert answer.status_code == 422
    faults = {each["field"]: each["message"] for each in answer.json()["errors"]}
    expected = {
        "input.steps.0.capability": "'drive.list'?",
        "input.steps.1.input.b": "'first'?",
        "input.steps.1.check": "leave out",
        "input.steps.2.id": "already",
        "input.steps.2.capability": "cannot be one",
        "input.steps.2.input.a": "'name'?",
        "input.steps.2.input.b": "not closed",
        "input.output": "not JMESPath",
        "input.steps": "first → second",
    }
    expected["input.steps.1.input.a"] = ""  # drive.list has no such field
    assert faults.keys() == expected.keys()
    assert all(words in faults[place] for place, words in expected.items()), faults


def test_over_a_hundred_steps_are_too_large(tenant):
    assert tenant.run("workflow.run", {"steps": [listing(f"s{n}") for n in range(101)]}).status_code == 413


def test_models_and_literal_inputs_are_checked(tenant):
    art = {"id": "art", "capability": "image.generate", "model": "nope", "input": {"prompt": []}}
    errors = tenant.run("workflow.run", {"steps": [art]}).json()["errors"]
    assert [each["field"] for each in errors] == ["input.steps.0.model", "input.steps.0.input.prompt"]
