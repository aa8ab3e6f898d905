"""Trying a capability, and the form that is made from its schema."""

from enum import Enum
from typing import Literal

import pytest
from pydantic import SecretStr

from capgate.capabilities import BUILT_IN
from capgate.console import schema_form
from capgate.infra.errors import InvalidInput
from capgate.infra.schema import Input
from tests.support.client import ok
from tests.support.console import parsed, words_of
from tests.support.waiting import race


class Size(Enum):
    SMALL = 1
    LARGE = 2


class Account(Input):
    password: SecretStr
    deputy: "Account | None" = None


class PluginInput(Input):
    token: str
    size: Size | None = None
    tone: Literal["warm", "cold"] = "warm"
    loud: bool = True
    ratio: float | None = None
    tags: list[str] | None = None
    either: int | str | None = None
    accounts: list[Account] | None = None


FIELDS = schema_form.fields_of(PluginInput.model_json_schema(), clearable=["tags"])


def send(console, capability, do, once="", model="", **input):
    fields = {f"input.{name}": text for name, text in input.items()}
    return console.post(f"/try/{capability}", do=do, once=once, model=model, **fields)


def form_of(page):
    return page.xpath("//main//form")[0]


@pytest.mark.parametrize("capability", BUILT_IN, ids=lambda capability: capability.name)
def test_every_example_comes_back_from_its_form_as_it_went_in(capability):
    fields = schema_form.fields_of(capability.input.model_json_schema())
    assert schema_form.read(fields, schema_form.filled_with(fields, capability.example), 64) == capability.example


def test_a_plugins_fields_get_the_controls_that_suit_them():
    assert [field.kind for field in FIELDS] == ["text", "choice", "choice", "choice", "number", "lines", "json", "json"]
    assert [field.name for field in FIELDS if field.required] == ["token"]
    assert [field.name for field in FIELDS if field.secret] == ["accounts"]
    typed = {"token": " t ", "size": "2", "tone": "", "loud": "no", "ratio": " 0.5", "tags": "a b\n\n c\n"}
    read = schema_form.read(FIELDS, {f"input.{name}": text for name, text in typed.items()}, 64)
    assert read == {"token": "t", "size": 2, "loud": False, "ratio": 0.5, "tags": ["a b", "c"]}
    assert schema_form.read(FIELDS, {"clear.tags": "on", "clear.token": "on"}, 64) == {"tags": None}


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        *(("ratio", text, "should be a number") for text in ("1,5", "NaN", "1e999", "true")),
        *(("either", text, "not valid JSON") for text in ("{", '"\\ud800"')),
        *(("either", text, "limit of 64 levels") for text in ("[" * 10_000, "[" * 65 + "]" * 65)),
        ("either", '{"\\u0000": 1}', "cannot be stored"),
    ],
    ids=lambda text: text[:20],
)
def test_text_that_cannot_be_read_names_its_field(name, text, words):
    with pytest.raises(InvalidInput, match=rf"input\.{name}: .*{words}"):
        schema_form.read(FIELDS, {f"input.{name}": text}, 64)


def test_every_capability_is_listed_and_has_a_form(tenant, console):
    names = {link.rpartition("/")[2] for link in console.page("/try").xpath("//main//li/a/@href")}
    assert names == {capability["name"] for capability in tenant.all("/v1/capabilities")}
    for name in names:
        assert form_of(console.page(f"/try/{name}?example")).xpath(".//button/text()") == ["Quote", "Run"]
    assert "Did you mean 'drive.upload'" in words_of(console.page("/try/drive.uplod", 404))


def test_the_example_runs_once_however_often_its_form_is_sent(tenant, console):
    fields = dict(form_of(console.page("/try/drive.upload?example")).form_values())
    answers = race(3, lambda _: console.post("/try/drive.upload", **fields, do="run"))
    (job,) = tenant.all("/v1/jobs")
    assert {answer.url.path for answer in answers} == {f"/console/jobs/{job['id']}"}
    assert (tenant.ended(job)["status"], job["actor"], job["agent"]) == ("succeeded", "owner", "console")

    page = parsed(console.post("/try/drive.upload", **fields | {"input.folder": "other"}, do="run"), 409)
    assert "already run a job" in words_of(page)
    parsed(console.post("/try/drive.upload", **dict(form_of(page).form_values()), do="run"))
    assert [job["input"]["folder"] for job in tenant.all("/v1/jobs")] == ["other", "launch"]


def test_a_quote_gives_the_chosen_models_price_and_runs_nothing(tenant, console):
    page = parsed(send(console, "image.generate", "quote", model="fal-image", prompt="A fox", count="2"))
    assert "20 credits at most, on fal-image. The policy allows it." in words_of(page)
    assert "fal-image: 10 credits per image" in words_of(page)
    assert (form_of(page).fields["model"], form_of(page).fields["input.count"]) == ("fal-image", "2")
    assert tenant.all("/v1/jobs") == []


def test_a_fault_is_shown_at_its_field_and_what_was_typed_is_kept(console):
    prompt = "\n</textarea><b>A fox\nat dawn"
    form = form_of(parsed(send(console, "image.generate", "run", prompt=prompt, count="0"), 422))
    assert form.xpath(".//*[@aria-invalid]/@name") == ["input.count"]
    # A browser drops the line break that opens a textarea, and lxml does not.
    assert (form.fields["input.prompt"], form.fields["input.count"]) == (f"\n{prompt}", "0")


def test_a_password_is_never_sent_back_and_is_asked_for_again(gateway, console):
    typed = {"site": "launch", "files": '[{"path": "index.html", "text": "Hello"}]', "password": "swordfish-17"}
    quoted = send(console, "page.deploy", "quote", **typed)
    assert form_of(parsed(quoted)).xpath(".//input[@type='password' and @required]")
    refused, ran = send(console, "page.deploy", "run", **typed, spa="?"), send(console, "page.deploy", "run", **typed)
    assert (refused.status_code, ran.status_code) == (422, 200)
    assert "swordfish-17" not in quoted.text + refused.text + ran.text + gateway.logs()


def test_the_policy_binds_what_an_owner_tries(tenant, console):
    rules = [{"capability": "drive.list", "action": "deny"}, {"capability": "page.list", "action": "approve"}]
    ok(tenant.owner.request("PUT", "/v1/policy", json={"rules": rules}))
    assert "would refuse it. Rule 1" in words_of(parsed(send(console, "drive.list", "quote")))
    assert "Rule 1 of the policy" in words_of(parsed(send(console, "drive.list", "run"), 403))
    assert send(console, "page.list", "run").url.path.startswith("/console/approvals/job_")
