import json
import re

import jmespath
from hypothesis import given, settings
from hypothesis import strategies as st

from capgate.content.expressions.shapes import misreadings
from capgate.content.expressions.syntax import parse
from tests.support import media
from tests.support.client import ok, refusal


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


def faults_of(tenant, steps, status=422, code="invalid_input", **more):
    problem = refusal(tenant.run("workflow.run", {"steps": steps, **more}), status, code)
    assert tenant.all("/v1/jobs") == []
    return {each["field"].removeprefix("input."): each["message"] for each in problem["errors"]}


def upload(step_id, *entries, **more):
    return {"id": step_id, "capability": "drive.upload", "input": {"files": list(entries)}, **more}


ART = {"id": "art", "capability": "image.generate", "input": {"prompt": "a kite"}}


def test_a_field_that_an_output_does_not_have_is_named_with_the_nearest(tenant):
    texts = [
        "steps.art.imgs[0].id",
        "steps.art.output.images",
        "steps.art.images.id",
        "steps.art.images[].ulr",
        "steps.my-list.files",
    ]
    entries = [{"path": f"{n}.txt", "text": "${{ " + text + " }}"} for n, text in enumerate(texts)]
    steps = [ART | {"check": "length(image) > `0`"}, listing("my-list"), upload("keep", *entries)]
    faults = faults_of(tenant, steps, output="steps.keep.files[?versio > `1`].path")
    expected = {
        "steps.0.check": "'images'?",
        "steps.2.input.files.0.text": "'images'?",
        "steps.2.input.files.1.text": "is the output itself",
        "steps.2.input.files.2.text": "of a list",
        "steps.2.input.files.3.text": "'url'?",
        "steps.2.input.files.4.text": 'steps."my-list"',
        "output": "'version'?",
    }
    assert faults.keys() == expected.keys()
    assert all(words in faults[place] for place, words in expected.items()), faults


def test_literals_are_checked_beside_expressions_and_with_inputs_substituted(tenant):
    given = {"prompt": "${{ steps.first.files[0].path }}", "count": "${{ inputs.count }}", "aspect_ratio": "wide"}
    later = {"prompt": "a kite", "count": "${{ length(steps.first.files) }}"}
    steps = [listing("first"), ART | {"input": given}, ART | {"id": "later", "input": later}]
    assert faults_of(tenant, steps, inputs={"count": 999}).keys() == {
        "steps.1.input.count",
        "steps.1.input.aspect_ratio",
    }


def test_steps_that_the_policy_denies_outright_are_refused_together(tenant):
    policy = {
        "rules": [{"effect": "publish", "action": "deny"}, {"capability": "video.*", "action": "deny"}],
        "writable_paths": ["/open"],
    }
    ok(tenant.owner.request("PUT", "/v1/policy", json=policy))
    page = {"site": "kites", "files": [{"path": "index.html", "text": "${{ steps.art.images[0].url }}"}]}
    steps = [
        ART,
        {"id": "live", "capability": "page.deploy", "input": page},
        {"id": "draft", "capability": "page.deploy", "input": page | {"publish": False}},
        {
            "id": "clip",
            "capability": "video.generate",
            "input": {"prompt": "x", "seconds": "${{ length(steps.art.images) }}"},
        },
        upload("shut", {"path": "shut/a.txt", "text": "x"}),
        upload("later", {"path": "${{ steps.art.images[0].name }}", "text": "x"}),
    ]
    assert faults_of(tenant, steps, 403, "policy_denied").keys() == {f"steps.{n}.capability" for n in (1, 3, 4)}


def test_another_tenants_artifact_is_not_found(gateway, tenant):
    theirs = gateway.tenant().upload(b"secret")["id"]
    steps = [upload("keep", {"path": "a", "source": "${{ inputs.file }}"})]
    assert faults_of(tenant, steps, 404, "not_found", inputs={"file": theirs}).keys() == {
        "steps.0.input.files.0.source"
    }


def test_passwords_reach_their_steps_and_are_kept_nowhere(gateway, tenant):
    def share(name, password):
        given = {"path": "a.txt", "password": password}
        return {"id": name, "capability": "drive.share", "input": given, "after": ["keep"]}

    keep = upload("keep", {"path": "a.txt", "text": "hello"})
    for step, password in (
        (share("share", "first-secret"), "first-secret"),
        (share("share", "${{ inputs.key }}"), "other-secret"),
    ):
        run = tenant.finish(
            "workflow.run", {"steps": [keep, step], "inputs": {"key": password} if "other" in password else {}}
        )
        url = run["output"]["steps"]["share"]["output"]["url"]
        assert gateway.http.get(url, auth=("", password), follow_redirects=True).text == "hello"
        rows = gateway.sql("SELECT j::text FROM jobs j WHERE tenant_id = $1", tenant.id)
        assert password not in str(rows)


def test_a_data_uri_becomes_an_artifact_and_is_the_same_file_on_resume(tenant, script):
    uri = media.data_uri(media.image())
    steps = [
        {"id": "small", "capability": "image.transform", "input": {"image": "${{ inputs.photo }}", "width": 8}},
        upload("keep", {"path": "a.png", "source": uri}, {"path": "a.txt", "text": uri}),
    ]
    given = {"steps": steps, "inputs": {"photo": uri}}
    run = tenant.finish("workflow.run", given)
    source, text = run["input"]["steps"][1]["input"]["files"]
    assert (run["input"]["inputs"]["photo"][:4], source["source"][:4], text["text"]) == ("art_", "art_", uri)
    again = tenant.succeed("workflow.run", given | {"resume_from": run["id"]})
    assert [step.get("reused") for step in again["steps"].values()] == [True, True]


VALUE = {"a": [{"b": "x", "c": [[{"a": 1}]]}], "b": {"c": 1}, "c": {"a": {"b": 2}}}
LEAF = {"type": "integer"}
ITEM = {
    "b": {"type": "string"},
    "c": {"type": "array", "items": {"type": "array", "items": {"properties": {"a": LEAF}}}},
}
SCHEMA = {
    "properties": {
        "a": {"type": "array", "items": {"type": "object", "properties": ITEM}},
        "b": {"type": "object", "properties": {"c": LEAF}},
        "c": {"type": "object", "additionalProperties": True},
    }
}


@settings(max_examples=500)
@given(
    st.sampled_from("abc"),
    st.lists(st.sampled_from([".a", ".b", ".c", "[0]", "[]", "[*]", "[:1]", ".*", " | @", "[?b]"]), max_size=5),
)
def test_an_expression_that_finds_a_value_is_never_called_a_misreading(start, rest):
    text = start + "".join(rest)
    found = re.search(r'[0-9"]', json.dumps(jmespath.search(text, VALUE)))
    assert not (found and misreadings(parse(text), SCHEMA))


def test_only_what_a_password_reads_is_masked_and_its_faults_do_not_quote_it(tenant):
    passwords = ["${{ inputs.site.key }}", "${{ join('-', ['hunter2', steps.first.next_cursor]) }}"]
    shares = [
        {"id": f"s{n}", "capability": "drive.share", "input": {"path": "a", "password": each}}
        for n, each in enumerate(passwords)
    ]
    given = {
        "steps": [listing("first"), *shares],
        "inputs": {"site": {"name": "kites", "key": "open-sesame"}},
        "on_failure": "continue",
    }
    run = tenant.finish("workflow.run", given)
    assert run["input"]["inputs"] == {"site": {"name": "kites", "key": "**********"}}
    assert run["output"]["steps"]["s1"]["error"]["code"] == "invalid_input"
    assert "hunter2" not in str(run)
