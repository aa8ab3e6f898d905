"""Adapters and simulators could share a mistake, so both are held to the vendors' own documents and SDKs."""

import base64
import json

import fal_client
import openai as openai_sdk
import pytest
from jsonschema import Draft202012Validator

from capgate.capabilities import BUILT_IN
from capgate.providers import config
from tests.support import media, needs
from tests.support.gateway import Gateway
from tests.support.vendors import FLUX, GPT, fal, openai

CAPABILITIES = {capability.name: capability for capability in BUILT_IN}
KEYS = {"FAL_KEY": fal.KEY, "OPENAI_API_KEY": openai.KEY}
SHIPPED = [model for model in config.load(None, KEYS, CAPABILITIES).models if model.provider != "local"]
FRAME = media.data_uri(media.image(320, 320))

every_shipped_model = pytest.mark.parametrize("model", SHIPPED, ids=lambda model: model.name)


class Spec:
    """The vendor's OpenAPI document for one model."""

    def __init__(self, model):
        is_fal = model.provider == "fal"
        path = f"fal/{model.upstream.replace('/', '_')}.openapi.json" if is_fal else "openai/openapi.json"
        self._document = json.loads(needs.shared(f"provider-specs/{path}").read_text())
        self._schemas = self._document["components"]["schemas"]
        self.request, self.result = "CreateImageRequest", "ImagesResponse"
        if is_fal:
            (self.request,) = (name for name in self._schemas if self._is_top_level(name, "Input"))
            (self.result,) = (name for name in self._schemas if self._is_top_level(name, "Output"))

    def check(self, name, value):
        Draft202012Validator(self._document | {"$ref": f"#/components/schemas/{name}"}).validate(value)

    def check_request(self, body):
        self.check(self.request, body)
        # The documents allow unknown fields, so a misspelt one would pass.
        assert body.keys() <= self._schemas[self.request]["properties"].keys()

    def _is_top_level(self, name, suffix):
        return name.endswith(suffix) and f'/{name}"' in json.dumps(self._document["paths"])


def least_input(model, prompt="A fox"):
    return {"prompt": prompt} | {name: FRAME for name, field in model.fields.items() if field.required}


def every_choice(model):
    """Each value that the catalog offers, or the bounds where it gives a range."""
    for name, field in model.fields.items():
        yield from ({name: value} for value in field.values or ())
        yield from ({name: "x" * length} for length in (field.min_length, field.max_length) if length)
        if field.max:
            yield {name: field.max}
        if name.endswith("_frame"):
            yield {name: FRAME}
    for name, schema in model.options.items():
        usual = "x" * schema.get("maxLength", 1) if schema.get("type") == "string" else 1
        for value in schema.get("enum") or (schema.get("minimum", usual), schema.get("maximum", usual)):
            yield {"options": {name: value}}


@pytest.fixture(scope="module")
def shipped_gateway(services, vendors, tmp_path_factory):
    moved = f"[providers]\nfal.base_url = '{vendors.fal.url}'\nopenai.base_url = '{vendors.openai.url}/v1'"
    with Gateway(services, tmp_path_factory.mktemp("shipped"), moved, environment=KEYS) as running:
        yield running


@every_shipped_model
def test_every_choice_that_a_model_lists_is_one_that_its_vendor_takes(model):
    spec = Spec(model)
    for choice in ({}, *every_choice(model)):
        given = CAPABILITIES[model.capability].input.model_validate(least_input(model) | choice)
        assert list(model.objections(given)) == []
        spec.check_request(model.translate(given.model_dump(mode="json", exclude_none=True)))


@pytest.mark.parametrize("model", [each for each in SHIPPED if each.provider == "openai"], ids=lambda model: model.name)
def test_openai_sizes_keep_its_rules_and_are_the_ratio_that_they_claim(model):
    for ratio, size in model.fields["aspect_ratio"].values.items():
        (across, down), (width, height) = map(int, ratio.split(":")), map(int, size.split("x"))
        assert openai.takes_size(width, height)
        assert width * down == height * across


@every_shipped_model
def test_a_job_on_each_shipped_model_keeps_to_the_document_both_ways(shipped_gateway, script, model):
    spec = Spec(model)
    shipped_gateway.tenant().succeed(model.capability, least_input(model, script.prompt), model=model.name)
    (submit,) = script.seen["submit"]
    assert (script.accepted, submit.headers["content-type"]) == ([model.upstream], "application/json")
    spec.check_request(submit.json)
    if model.provider == "openai":
        spec.check(spec.result, json.loads(submit.answer))
        return
    spec.check(spec.result, json.loads(script.seen["result"][0].answer))
    for seen in (submit, *script.seen["status"]):
        # The document calls `logs` an object; fal's own SDK reads a list or null.
        spec.check("QueueStatus", json.loads(seen.answer) | {"logs": {}})


@pytest.fixture
def openai_client(vendors):
    with openai_sdk.OpenAI(api_key=openai.KEY, base_url=f"{vendors.openai.url}/v1", max_retries=0) as client:
        yield client


def test_openais_sdk_sends_what_we_send_and_reads_the_simulator(openai_client, tenant, script):
    answer = openai_client.images.generate(model=GPT, prompt=script.prompt, n=2, size="1536x1024", quality="medium")
    assert [base64.b64decode(image.b64_json) for image in answer.data] == [media.image(1536, 1024)] * 2

    tenant.succeed("image.generate", {"prompt": script.prompt, "count": 2, "aspect_ratio": "3:2"}, model="openai-image")
    theirs, ours = map(essentials, script.seen["submit"])
    assert ours == theirs


@pytest.mark.parametrize(
    ("fault", "error", "code"),
    [
        (openai.rate_limited(1), openai_sdk.RateLimitError, "rate_limit_exceeded"),
        (openai.NO_CREDIT, openai_sdk.RateLimitError, "credit_balance_exhausted"),
        (openai.OVERLOADED, openai_sdk.InternalServerError, "server_is_overloaded"),
        (openai.BAD_KEY, openai_sdk.AuthenticationError, "invalid_api_key"),
        (openai.MODERATED, openai_sdk.BadRequestError, "moderation_blocked"),
    ],
)
def test_openais_sdk_and_document_know_the_simulators_errors(openai_client, script, fault, error, code):
    script.next("openai", "submit", fault)
    with pytest.raises(error) as raised:
        openai_client.images.generate(model=GPT, prompt=script.prompt)
    assert raised.value.code == code
    Spec(next(model for model in SHIPPED if model.upstream == GPT)).check("ErrorResponse", raised.value.response.json())


@pytest.fixture
def fal_sdk(vendors, monkeypatch):
    monkeypatch.setattr(fal_client.client, "QUEUE_URL_FORMAT", f"{vendors.fal.url}/")
    return fal_client.SyncClient(key=fal.KEY)


def test_fals_sdk_sends_what_we_send_and_reads_the_simulator(fal_sdk, tenant, script):
    script.working = True
    request_id = fal_sdk.submit(FLUX, {"prompt": script.prompt, "num_images": 2}).request_id
    # These build their addresses from the ids alone, so they witness the simulator's paths.
    assert isinstance(fal_sdk.status(FLUX, request_id), fal_client.InProgress)
    fal_sdk.cancel(FLUX, request_id)
    script.working = False
    assert len(fal_sdk.result(FLUX, request_id)["images"]) == 2
    assert [seen.status for seen in script.seen["cancel"]] == [202]

    tenant.succeed("image.generate", {"prompt": script.prompt, "count": 2})
    theirs, ours = map(essentials, script.seen["submit"])
    assert ours == theirs


def test_fals_sdk_knows_the_simulators_errors(fal_sdk, script):
    script.always("fal", "status", fal.completed_with_error("It broke.")).always("fal", "result", fal.CONTENT_POLICY)
    handle = fal_sdk.submit(FLUX, {"prompt": script.prompt})
    assert handle.status().error == "It broke."
    with pytest.raises(fal_client.FalClientHTTPError, match="content_policy_violation"):
        handle.get()


def essentials(seen):
    return seen.method, seen.path, seen.headers["authorization"], seen.json
