"""Finding a capability, and choosing and pricing its model."""

import pytest
from jsonschema import validate

from capgate.capabilities import BUILT_IN
from capgate.capabilities.image import generate as image
from capgate.infra.errors import InvalidInput
from capgate.runtime.catalog.catalog import Catalog
from capgate.runtime.catalog.model import Model
from tests.support import media
from tests.support.client import ok, refusal
from tests.support.vendors import GPT, KLING

FRAME = media.data_uri(media.image())


def names(tenant, **query):
    return [each["name"] for each in tenant.all("/v1/capabilities", **query)]


def test_the_catalog_lists_filters_and_pages(tenant):
    assert names(tenant) == names(tenant, limit=4)
    assert set(names(tenant)) >= {capability.name for capability in BUILT_IN if not capability.lacks}
    assert names(tenant, effect="write") == [each.name for each in BUILT_IN if each.effect == "write"]
    assert names(tenant, server="github") == names(tenant, query="zebra") == []
    signature = tenant.all("/v1/capabilities")[0]["signature"]
    assert signature == "image.generate(prompt, count?, aspect_ratio?, options?) -> {images}"


@pytest.mark.parametrize(
    ("query", "best"),
    [("draw a logo", "image.generate"), ("make a movie", "video.generate"), ("Find NEWS", "web.search")],
)
def test_the_best_match_comes_first(tenant, query, best):
    assert names(tenant, query=query)[0] == best


def test_a_misspelt_name_gets_the_nearest(tenant):
    assert "'web.search'" in refusal(tenant.get("/v1/capabilities/web.serch"), 404, "not_found")["detail"]
    assert "'create'" in refusal(tenant.get("/v1/capabilities?effect=creat"), 422, "invalid_input")["detail"]


def test_an_entry_shows_each_models_price_and_choices(tenant):
    veo, kling = ok(tenant.get("/v1/capabilities/video.generate"))["models"]
    assert (veo["name"], veo["provider"], veo["credits"], veo["unit"]) == ("veo", "studio", 5, "second")
    assert veo["takes"]["seconds"] == {"required": False, "values": ["4", "6", "8"], "default": 8}
    assert veo["options"]["seed"] == {"type": "integer"}
    frame = {"required": True, "accepts": ["image/png", "image/jpeg"], "max_bytes": 10 * 1024**2}
    assert kling["takes"]["first_frame"] == frame


@pytest.mark.parametrize("name", ["image.generate", "video.generate", "web.search"])
def test_an_entrys_schemas_describe_its_example_and_its_output(tenant, name):
    entry = ok(tenant.get(f"/v1/capabilities/{name}"))
    validate(entry["example"], entry["input_schema"])
    validate(tenant.succeed(name, entry["example"]), entry["output_schema"])


@pytest.mark.parametrize(
    ("capability", "input", "named", "model", "credits"),
    [
        ("image.generate", {"count": 3}, None, "fal-image", 30),
        ("image.generate", {"count": 3}, "openai-image", "openai-image", 60),
        ("image.generate", {"count": 5}, None, "openai-image", 100),
        ("image.generate", {"aspect_ratio": "21:9"}, None, "openai-image", 20),
        ("video.generate", {}, None, "veo", 40),
        ("video.generate", {"seconds": 4}, None, "veo", 20),
        ("video.generate", {"first_frame": FRAME}, None, "kling", 30),
    ],
)
def test_a_quote_prices_the_first_model_that_takes_the_input(tenant, script, capability, input, named, model, credits):
    quote = ok(tenant.post(f"/v1/quote/{capability}", {"input": {"prompt": script.prompt, **input}, "model": named}))
    assert (quote["model"], quote["credits"], quote["decision"]) == (model, credits, "allow")
    assert (tenant.all("/v1/jobs"), script.seen["submit"]) == ([], [])


@pytest.mark.parametrize(
    ("capability", "input", "model", "field", "words"),
    [
        ("video.generate", {"seconds": 5}, None, "input.seconds", "veo takes only 4, 6, 8"),
        ("video.generate", {"seconds": 5}, None, "input.first_frame", "kling needs it"),
        ("video.generate", {"first_frame": FRAME}, "veo", "input.first_frame", "veo does not take it"),
        ("image.generate", {"aspect_ratio": "7:1"}, None, "input.aspect_ratio", "openai-image takes only 1:1, 3:2"),
        ("image.generate", {"count": 5}, "fal-image", "input.count", "takes at most 4"),
        ("image.generate", {"prompt": "x" * 32_001}, "openai-image", "input.prompt", "at most 32000 characters"),
        ("image.generate", {"prompt": " \n"}, None, "input.prompt", "must not be blank"),
        ("image.generate", {}, "fal-imag", "model", "Did you mean 'fal-image'?"),
        ("image.generate", {}, "veo", "model", "Valid: fal-image, openai-image."),
        ("image.generate", {"options": {"seed": 1}}, None, "model", "Name a model"),
        ("image.generate", {"options": {"sed": 1}}, "fal-image", "input.options.sed", "Did you mean 'seed'?"),
        ("image.generate", {"options": {"seed": "1"}}, "fal-image", "input.options.seed", "not of type 'integer'"),
        ("image.generate", {"options": {"quality": "high"}}, "openai-image", "input.options.quality", "no such option"),
    ],
)
def test_a_refusal_says_what_would_work(tenant, capability, input, model, field, words):
    problem = refusal(tenant.run(capability, {"prompt": "A fox", **input}, model=model), 422, "invalid_input")
    assert any(error["field"] == field and words in error["message"] for error in problem["errors"]), problem
    assert tenant.all("/v1/jobs") == []


def test_options_reach_the_vendor(tenant, script):
    input = {"prompt": script.prompt, "options": {"output_format": "webp"}}
    (made,) = tenant.succeed("image.generate", input, model="openai-image")["images"]
    assert (made["media_type"], made["name"], script.accepted) == ("image/webp", "image.webp", [GPT])


def test_frames_reach_the_vendor_as_bytes(tenant, script):
    last = media.image(colour="red")
    frames = {"first_frame": FRAME, "last_frame": tenant.upload(last)["id"]}
    tenant.succeed("video.generate", {"prompt": script.prompt, **frames})
    assert script.accepted == [KLING]
    assert script.seen["submit"][0].json == {
        "prompt": script.prompt,
        "duration": "5",
        "start_image_url": FRAME,
        "end_image_url": media.data_uri(last),
    }


def test_an_inputs_own_default_is_held_to_the_model_too():
    def offers(count_field, **input):
        fields = {"prompt": {"to": "prompt"}, **count_field}
        model = Model(name="m", capability="image.generate", provider="p", credits=1, fields=fields)
        return Catalog([], [model], {}).offers(image.GENERATE, image.ImageGenerateInput(prompt="p", **input), None)

    with pytest.raises(InvalidInput, match="m takes only 2, 4"):
        offers({"count": {"to": "n", "values": [2, 4]}})
    assert offers({"count": {"to": "n", "required": True}}, count=1)[0].credits == 1
    assert offers({}, count=1)[0].credits == 1


def test_a_capability_without_a_model_is_unlisted_and_not_configured(launch):
    tenant = launch(config="", workers=0).tenant()
    assert "web.search" not in names(tenant)
    assert ok(tenant.get("/v1/capabilities/web.search"))["models"] == []
    for route in ("run", "quote"):
        refusal(tenant.post(f"/v1/{route}/web.search", {"input": {"query": "q"}}), 409, "not_configured")
