"""Our adapter and our simulator could share a mistake, so both are held to fal's own documents and SDK."""

import json

import fal_client
import pytest
from jsonschema import Draft202012Validator

from capgate.providers.fal import Fal
from capgate.runtime.catalog.provider import Work
from tests.support import media, needs
from tests.support.mapped import CAPABILITIES, SHIPPED, call, sent
from tests.support.vendors import FLUX, fal, queues, recordings

MODELS = [model for model in SHIPPED.values() if model.provider == "fal"]
UNDOCUMENTED = ("esrgan", "nano-banana-2-edit")
FRAME = media.data_uri(media.image(320, 320))

every_documented_model = pytest.mark.parametrize(
    "model", [model for model in MODELS if model.name not in UNDOCUMENTED], ids=lambda model: model.name
)


class Spec:
    """fal's OpenAPI document for one model."""

    def __init__(self, upstream):
        path = f"provider-specs/fal/{upstream.replace('/', '_')}.openapi.json"
        self._document = json.loads(needs.shared(path).read_text())
        self._schemas = self._document["components"]["schemas"]
        self.request, self.result = self._top_level("Input"), self._top_level("Output")
        # The documents allow unknown fields, so a misspelt one would pass.
        for name, schema in self._schemas.items():
            if name not in (self.result, "QueueStatus"):
                schema["additionalProperties"] = False

    def faults(self, name, value):
        validator = Draft202012Validator(self._document | {"$ref": f"#/components/schemas/{name}"})
        return [fault.message for fault in validator.iter_errors(value)]

    def _top_level(self, suffix):
        paths = json.dumps(self._document["paths"])
        (name,) = (name for name in self._schemas if name.endswith(suffix) and f'/{name}"' in paths)
        return name


def least_input(model, script):
    inputs = CAPABILITIES[model.capability].input.model_fields
    picture = queues.picture(script)
    files = {**recordings.spoken(script), "image": picture, "images": [picture]}
    needed = [name for name, field in model.fields.items() if field.required or inputs[name].is_required()]
    return {name: files.get(name, picture) if model.fields[name].accepts else script.prompt for name in needed}


def every_choice(model):
    """Each value that the catalog offers, or the bounds where it gives a range."""
    for name, field in model.fields.items():
        yield from ({name: value} for value in field.values or ())
        yield from ({name: "x" * length} for length in (field.min_length, field.max_length) if length)
        yield from ({name: bound} for bound in (field.min, field.max) if bound)
        if field.accepts:
            yield {name: FRAME}
    for name, schema in model.options.items():
        usual = "x" * schema.get("maxLength", 1) if schema.get("type") == "string" else 1
        for value in schema.get("enum") or (schema.get("minimum", usual), schema.get("maximum", usual)):
            yield {"options": {name: value}}


@pytest.fixture
def adapter(vendors):
    return lambda method, argument: call(Fal, vendors.fal.url, fal.KEY, method, argument)


@pytest.fixture
def sdk(vendors, monkeypatch):
    monkeypatch.setattr(fal_client.client, "QUEUE_URL_FORMAT", f"{vendors.fal.url}/")
    return fal_client.SyncClient(key=fal.KEY)


@every_documented_model
def test_every_choice_that_a_model_lists_is_one_that_fal_takes(model, script):
    spec, least = Spec(model.upstream), least_input(model, script)
    for choice in ({}, *every_choice(model)):
        assert spec.faults(spec.request, sent(model, **least | choice)) == []


def test_the_check_against_the_document_sees_a_misspelt_nested_field():
    spec = Spec("fal-ai/minimax/speech-2.8-hd")
    assert spec.faults(spec.request, {"prompt": "Hello", "voice_setting": {"voice": "Abbess"}})


@every_documented_model
def test_the_simulator_answers_each_model_as_its_document_says(adapter, script, model):
    spec = Spec(model.upstream)
    finished = adapter("poll", adapter("start", Work(model, sent(model, **least_input(model, script)))))
    assert finished.data == queues.TRANSCRIPT if model.capability == "audio.transcribe" else len(finished.files) == 1
    (submit,), (result,) = script.seen["submit"], script.seen["result"]
    assert spec.faults(spec.request, submit.json) == spec.faults(spec.result, json.loads(result.answer)) == []
    for seen in (submit, *script.seen["status"]):
        # The document calls `logs` an object; fal's own SDK reads a list or null.
        assert spec.faults("QueueStatus", json.loads(seen.answer) | {"logs": {}}) == []


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_fals_sdk_sends_what_we_send_and_reads_the_simulator(sdk, adapter, script, model):
    request = sent(model, **least_input(model, script))
    assert sdk.submit(model.upstream, request).get() == json.loads(script.seen["result"][0].answer)
    adapter("start", Work(model, request))
    theirs, ours = ((seen.path, seen.headers["authorization"], seen.json) for seen in script.seen["submit"])
    assert ours == theirs


def test_fals_sdk_finds_the_simulators_requests_by_their_ids_alone(sdk, script):
    script.working = True
    request_id = sdk.submit(FLUX, {"prompt": script.prompt, "num_images": 2}).request_id
    assert isinstance(sdk.status(FLUX, request_id), fal_client.InProgress)
    sdk.cancel(FLUX, request_id)
    script.working = False
    assert len(sdk.result(FLUX, request_id)["images"]) == 2
    assert [seen.status for seen in script.seen["cancel"]] == [202]


def test_fals_sdk_knows_the_simulators_errors(sdk, script):
    script.always("fal", "status", fal.completed_with_error("It broke.")).always("fal", "result", fal.CONTENT_POLICY)
    handle = sdk.submit(FLUX, {"prompt": script.prompt})
    assert handle.status().error == "It broke."
    with pytest.raises(fal_client.FalClientHTTPError, match="content_policy_violation"):
        handle.get()


def test_music_is_instrumental_only_where_there_are_no_lyrics():
    music, prompt = SHIPPED["minimax-music-2.6"], "A slow waltz"
    assert sent(music, prompt=prompt) == {"prompt": prompt, "is_instrumental": True}
    assert sent(music, prompt=prompt, lyrics="La la") == {"prompt": prompt, "lyrics": "La la"}


def test_wizper_is_told_to_detect_the_language_because_it_would_assume_english():
    assert sent(SHIPPED["wizper"], source=FRAME) == {"audio_url": FRAME, "language": None}
