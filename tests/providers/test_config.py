"""The operator's TOML file and the vendors' variables."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capgate.infra import clock
from capgate.infra.errors import StartupError
from capgate.providers import config
from capgate.providers.config.files import read_shipped
from capgate.runtime.catalog.model import FieldMap
from tests.support import needs
from tests.support.mapped import CAPABILITIES, SHIPPED, objections, sent

SWITCHES = {name: read_shipped().switch_of(name) for name in read_shipped().providers}
# An address will also do for a key.
EVERY_VENDOR = dict.fromkeys(SWITCHES.values(), "http://127.0.0.1:1/")
MANUAL = (needs.ROOT / "docs/providers.md").read_text()

STUDIO = '[providers.studio]\nkind = "fal"\napi_key_env = "STUDIO_KEY"\n'
FORGE = STUDIO.replace('"fal"', '"replicate"')
IMAGE = {"name": "'mine'", "capability": "'image.generate'", "provider": "'studio'", "upstream": "'a/b'", "credits": 1}


def model(**changes):
    return "[[models]]\n" + "".join(f"{key} = {value}\n" for key, value in (IMAGE | changes).items() if value != "")


def mapped(capability, fields, **more):
    return STUDIO + model(capability=f"'{capability}'", fields=f"{{ {fields} }}", **more)


def toml_blocks(markdown):
    return re.findall(r"```toml\n(.*?)```", markdown, re.DOTALL)


def by_name(loaded):
    return {model.name: model for model in loaded.models}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "capgate.toml"

    def load(content, **environment):
        """Without the local models, which are always there."""
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        loaded = config.load(path, {"STUDIO_KEY": "studio-1"} | environment, CAPABILITIES)
        return replace(loaded, models=[model for model in loaded.models if model.provider != "local"])

    shipped = read_shipped()
    with patch.object(config, "read_shipped", lambda: shipped):  # hundreds of loads need not parse it again
        yield load


@pytest.mark.parametrize(
    ("environment", "providers"),
    [
        ({}, set()),
        ({"FAL_KEY": " "}, set()),
        *(({variable: EVERY_VENDOR[variable]}, {vendor}) for vendor, variable in SWITCHES.items()),
        (EVERY_VENDOR, set(SWITCHES)),
    ],
)
def test_a_vendors_variable_switches_on_its_models_with_no_file(environment, providers):
    loaded = config.load(None, environment, CAPABILITIES)
    assert set(loaded.providers) == {model.provider for model in loaded.models} == {"local", *providers}


def test_a_key_is_trimmed_and_never_printed(load):
    loaded = load("", FAL_KEY="top-secret\r\n")
    assert loaded.providers["fal"].key == "top-secret"
    assert "top-secret" not in repr(loaded)


def test_a_shipped_name_changes_only_the_keys_given(load):
    shipped = by_name(load("", **EVERY_VENDOR))
    changed = by_name(load(toml_blocks(MANUAL)[0], **EVERY_VENDOR))
    shipped["flux-schnell"].credits = 5
    del shipped["nano-banana-2"]
    assert list(changed.items()) == list(shipped.items())


def test_new_models_come_first_in_the_files_order(load):
    file = STUDIO + model(name="'z'") + "[[models]]\nname = 'nano-banana-2'\ncredits = 1\n" + model(name="'a'")
    assert list(by_name(load(file, FAL_KEY="k"))) == ["z", "a", *by_name(load("", FAL_KEY="k"))]


def test_a_shipped_model_can_be_switched_on_without_its_vendors_variable(load):
    repriced = STUDIO + "[[models]]\nname = 'flux-schnell'\ncredits = 1\n"
    assert load(repriced).models == []
    assert by_name(load(repriced + "provider = 'studio'"))["flux-schnell"].provider == "studio"
    assert list(by_name(load(repriced.replace("studio]", "fal]") + "enabled = true"))) == ["flux-schnell"]


def test_a_shipped_provider_can_be_moved_but_its_key_goes_to_no_other_kind(load):
    moved = load("[providers.fal]\nbase_url = 'http://127.0.0.1:1/'", FAL_KEY="k")
    assert (str(moved.providers["fal"].base_url), moved.providers["fal"].key) == ("http://127.0.0.1:1", "k")
    assert "flux-schnell" in by_name(moved)
    replaced = load("[providers.fal]\nkind = 'openai'\nbase_url = 'http://127.0.0.1:1/v1'", FAL_KEY="k")
    assert (replaced.providers["fal"].key, replaced.models) == (None, [])


@pytest.mark.parametrize("source", ["the manual", "the contract"])
def test_a_new_model_inherits_the_mapping_of_a_shipped_upstream(load, source):
    example = toml_blocks(MANUAL)[1] if source == "the manual" else toml_blocks(needs.shared("api.md").read_text())[0]
    (veo,) = load(example).models
    assert (veo.name, veo.provider, veo.credits) == ("veo-fast", "studio", 100)
    assert veo.translate({"prompt": "p"}) == {"prompt": "p", "duration": "8s", "resolution": "720p", "auto_fix": False}


def test_a_model_with_an_unknown_upstream_gets_its_vendors_usual_fields(load):
    (mine,) = load(STUDIO + model()).models
    assert mine.translate({"prompt": "p", "count": 2}) == {"prompt": "p", "num_images": 2}


def test_a_mapping_is_not_inherited_from_another_vendors_model_of_the_same_id(load):
    (mine,) = load(STUDIO + model(upstream="'black-forest-labs/flux-schnell'")).models
    assert mine.fields["count"].to == "num_images"


def test_every_vendors_usual_fields_are_a_valid_mapping(load):
    for kind, by_capability in read_shipped().usual_fields.items():
        for capability, fields in by_capability.items():
            (mine,) = load(STUDIO.replace('"fal"', f'"{kind}"') + model(capability=f"'{capability}'")).models
            assert mine.fields.keys() == fields.keys()


def test_a_model_that_is_like_a_shipped_one_differs_only_in_the_keys_given(load):
    (mine,) = load(STUDIO + "[[models]]\nname = 'mine'\nlike = 'esrgan'\nprovider = 'studio'\ncredits = 2").models
    assert mine == SHIPPED["esrgan"].model_copy(update={"name": "mine", "provider": "studio", "credits": 2})


@pytest.fixture
def flux_has_ended(monkeypatch):
    shipped = read_shipped()
    shipped.models["flux-schnell"]["ends_on"] = clock.now().date()
    monkeypatch.setattr(config, "read_shipped", lambda: shipped)


@pytest.mark.usefixtures("flux_has_ended")
@pytest.mark.parametrize(("keys", "is_on"), [("", False), ("enabled = true", False), ("ends_on = 2999-01-01", True)])
def test_a_shipped_model_is_off_from_its_end_date_unless_the_file_gives_a_later_one(load, keys, is_on):
    assert ("flux-schnell" in by_name(load(f"[[models]]\nname = 'flux-schnell'\n{keys}", FAL_KEY="k"))) is is_on


@pytest.mark.usefixtures("flux_has_ended")
@pytest.mark.parametrize(
    ("file", "has_ended"),
    [
        (STUDIO + model(upstream="'fal-ai/flux/schnell'"), True),
        (STUDIO + "base_url = 'http://127.0.0.1:1'\n" + model(upstream="'fal-ai/flux/schnell'"), False),
        (model(like="'flux-schnell'", provider="", upstream=""), True),
        (model(like="'flux-schnell'", provider=""), False),
    ],
)
def test_an_end_date_is_inherited_only_by_the_same_model_at_the_same_vendor(load, file, has_ended):
    assert by_name(load(file, FAL_KEY="k"))["mine"].has_ended is has_ended


def test_the_variables_named_for_a_capability_are_those_that_give_it_a_model():
    for capability in CAPABILITIES:
        vendors = {model.provider for model in SHIPPED.values() if model.capability == capability} - {"local"}
        assert set(config.variables_for(capability)) == {SWITCHES[vendor] for vendor in vendors}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_on_windows_reads_the_same(load, encoding):
    clean = "# café\n" + STUDIO + model()
    saved = ("\ufeff" if encoding == "utf-16-be" else "") + clean.replace("\n", "\r\n")
    assert load(saved.encode(encoding)) == load(clean)


BAD_FILES = {
    "it is not valid TOML: Invalid value (at line 2": "\nkind = fal",
    "line 2 is not UTF-8": b"\n# caf\xe9",
    "model: Unknown field. Did you mean 'models'?": "[[model]]\nname = 'a'",
    "in double brackets": "[models]\nname = 'a'",
    "providers.kind: Input should be an object": "[providers]\nkind = 'fal'",
    "[providers.a]: kind: Field required": "[providers.a]",
    "[providers.a]: unknown kind 'opnai'. Did you mean 'openai'?": "[providers.a]\nkind = 'opnai'",
    "[providers.a]: a provider of kind 'searxng' needs a base_url": "[providers.a]\nkind = 'searxng'",
    "[providers.a]: api_key_env must name the variable": "[providers.a]\nkind = 'fal'",
    "[providers.searxng]: set the variable SEARXNG_URL": "[providers.searxng]",
    "[providers.sandbox]: this name belongs to a built-in provider": STUDIO.replace("studio", "sandbox"),
    "[providers.studio]: set the variable UNSET": STUDIO.replace("STUDIO_KEY", "UNSET"),
    "api_key: Unknown field. Did you mean 'api_key_env'?": STUDIO + "api_key = 'hunter2'",
    "api_key_env: must be the name of an environment variable": STUDIO.replace("STUDIO_KEY", "sk-hunter2"),
    "base_url: must be a URL that starts with http://": STUDIO + "base_url = 'hunter2.example'",
    "base_url must not hold a user name or password": STUDIO + "base_url = 'https://me:hunter2@a.example'",
    "base_url must end with its path": STUDIO + "base_url = 'https://a.example/?key=hunter2'",
    "[[models]] number 2 needs a name": STUDIO + model() + model(name=""),
    "name: must be up to 100 ASCII letters": STUDIO + model(name="'Mon modèle'"),
    "two models are named 'mine'": STUDIO + model() + model(),
    "not a shipped model. Did you mean 'flux-schnell'?": "[[models]]\nname = 'flux-schnel'\ncredits = 1",
    "model 'flux-schnell': credit: Unknown field": "[[models]]\nname = 'flux-schnell'\ncredit = 1",
    "there is no provider 'fal'. Set FAL_KEY.": "[[models]]\nname = 'flux-schnell'\nenabled = true",
    "like is for new models": "[[models]]\nname = 'flux-schnell'\nlike = 'nano-banana-2'",
    "like: no such shipped model. Did you mean 'kling-3-pro'?": model(like="'kling-3'"),
    "there is no provider 'studio'. Add [providers.studio].": model(),
    "there is no provider 'studo'. Did you mean 'studio'?": STUDIO + model(provider="'studo'"),
    "unknown capability. Did you mean 'image.generate'?": STUDIO + model(capability="'image.gen'"),
    "the kind 'fal' serves only image.generate, ": STUDIO + model(capability="'web.search'"),
    "upstream must give the vendor's id": STUDIO + model(upstream=""),
    "model 'mine': credits: Field required": STUDIO + model(credits=""),
    "credits: Input should be a valid integer": STUDIO + model(credits=0.5),
    "credits: Input should be greater than or equal to 0": STUDIO + model(credits=-1),
    "enabled: Input should be a valid boolean": STUDIO + model(enabled="'no'"),
    "fields.promt is not in its input. Did you mean 'prompt'?": STUDIO + model(fields="{ promt.to = 'p' }"),
    "fields must map prompt": STUDIO + model(fields="{ count.to = 'n' }"),
    "its default is not valid": STUDIO + model(fields="{ count = { to = 'n', max = 1, default = 2 } }"),
    "fields.seconds: its default is not valid: seconds:": mapped(
        "video.generate", "prompt.to = 'p', seconds = { to = 'd', default = '8s' }"
    ),
    "fields.seconds: no caller can send '8s'; values is a table from": mapped(
        "video.generate", "prompt.to = 'p', seconds = { to = 'd', values = ['8s'] }"
    ),
    "fields must map factor": mapped("image.upscale", "image.to = 'i'"),
    "fields.factor: callers who leave it out have asked for 2": mapped(
        "image.upscale", "image.to = 'i', factor = { to = 's', default = 4 }"
    ),
    "fields.factor: needs `to`": mapped("image.upscale", "image.to = 'i', factor.values = [2, 4]"),
    "fields.image: accepts has 'jpg'; write a media type, such as 'image/jpeg'": mapped(
        "image.upscale", "image = { to = 'i', accepts = ['jpg'] }, factor.to = 's'"
    ),
    "accepts has 'audio/mp3'; write a media type, such as 'audio/mpeg'": mapped(
        "audio.transcribe", "source = { to = 's', accepts = ['audio/mp3'] }"
    ),
    "fields.max_seconds: the gateway applies it": mapped("audio.transcribe", "source.to = 's', max_seconds.to = 'm'"),
    "fields.mask: say how the vendor reads it": mapped("image.edit", "prompt.to = 'p', images.to = 'i', mask.to = 'm'"),
    "fields.images: it is a list already": mapped(
        "image.edit", "prompt.to = 'p', images = { to = 'i', send_as = 'list' }"
    ),
    "its max can only be 1": mapped("image.edit", "prompt.to = 'p', images = { to = 'i', send_as = 'one', max = 2 }"),
    "fields.prompt: it is one value already": mapped("image.generate", "prompt = { to = 'p', send_as = 'one' }"),
    "fields.prompt: max does not apply to it. Valid: values, template, min_length, max_length.": mapped(
        "image.generate", "prompt = { to = 'p', max = 100 }"
    ),
    'fields.prompt: write it as a table: { to = "text" }': mapped("image.generate", "prompt = 'text'"),
    "fields.prompt.to: must be the vendor's name": mapped("image.generate", "prompt.to = 'a..b'"),
    "fields.prompt.too: Unknown field. Did you mean 'to'?": mapped("image.generate", "prompt.too = 'p'"),
    "its template must have one {}": mapped("image.generate", "prompt = { to = 'p', template = '%s' }"),
    "fields.lyrics.otherwise: must be": mapped(
        "music.generate", "prompt.to = 'p', lyrics = { to = 'l', otherwise = '' }"
    ),
    "`otherwise` would never be sent": mapped(
        "music.generate", "prompt.to = 'p', lyrics = { to = 'l', default = 'la', otherwise = 'null' }"
    ),
    "fields.prompt and fields.lyrics both set the vendor's p;": mapped(
        "music.generate", "prompt.to = 'p', lyrics.to = 'p.l'"
    ),
    "fields.count and options.many both set the vendor's n;": mapped(
        "image.generate", "prompt.to = 'p', count.to = 'n'", options="{ many.to = 'n' }"
    ),
    "image.upscale takes no options from callers": STUDIO + model(capability="'image.upscale'", options="{ a = {} }"),
    "the `to` of 'seed' must be": STUDIO + model(options="{ seed.to = 1 }"),
    "result.files: is not JMESPath; write it like": STUDIO + model(result="{ files = '$.images[0]' }"),
    "result.text: is not JMESPath: Unknown function: concat()": STUDIO + model(result="{ text = 'concat(a)' }"),
    "result.file: Unknown field. Did you mean 'files'?": STUDIO + model(result="{ file = 'a' }"),
    "result.text is not used for image.generate; it reads files": STUDIO + model(result="{ text = 'a' }"),
    "the kind 'openai' knows the shape of its own results": STUDIO.replace('"fal"', '"openai"')
    + model(result="{ files = 'a' }"),
    "ends_on: Input should be a valid date": STUDIO + model(ends_on="'soon'"),
    "upstream must be the model's id, such as": STUDIO + model(upstream="'https://fal.run/fal-ai/esrgan'"),
    "with all 64 characters of the version": FORGE + model(upstream="'acme/painter:5c5c5c5c'"),
    "upstream must be owner/name": FORGE + model(upstream="'../account'"),
    "no usual names for this input; give it a fields table": FORGE + model(capability="'image.edit'"),
    "'seed' is not a JSON Schema": STUDIO + model(options="{ seed.type = 'int' }"),
}


@pytest.mark.parametrize(("cause", "content"), BAD_FILES.items(), ids=list(BAD_FILES))
def test_a_bad_file_stops_the_start_and_names_the_cause(load, cause, content):
    with pytest.raises(StartupError, match=rf"capgate\.toml \(CAPGATE_CONFIG\): .*{re.escape(cause)}") as raised:
        load(content)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("environment", "cause"),
    [({"SEARXNG_URL": "localhost:8080"}, "SEARXNG_URL must be a URL"), ({"FAL_KEY": "“k”"}, "FAL_KEY holds")],
)
def test_a_bad_variable_is_named(environment, cause):
    with pytest.raises(StartupError, match=cause):
        config.load(None, environment, CAPABILITIES)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(StartupError, match=r"gone\.toml .* cannot be read: No such file"):
        config.load(tmp_path / "gone.toml", {}, CAPABILITIES)


ODD_VALUES = st.sampled_from(["''", "'x'", "0", "1.5", "true", "[]", "[[]]", "{}", "{ prompt = 1 }", "2020-01-01"])


@given(
    st.dictionaries(
        st.sampled_from([*IMAGE, "like", "enabled", "fields", "fixed", "options", "result", "ends_on"]),
        ODD_VALUES,
        max_size=2,
    ),
    st.sampled_from(["kind", "base_url", "base_url_env", "api_key_env"]),
    ODD_VALUES,
)
def test_a_value_of_any_type_loads_or_is_explained_and_never_crashes(load, changes, key, value):
    for content in (STUDIO + model(**changes), f"[providers.fal]\n{key} = {value}"):
        with suppress(StartupError):
            assert isinstance(load(content, FAL_KEY="k"), config.Config)


FIELD_VALUES = ODD_VALUES | st.sampled_from(
    ["2", "'{}s'", "'one'", "'list'", "'null'", "[4]", "{ 4 = 'x' }", "{ 4.a = 1 }"]
)


@given(st.dictionaries(st.sampled_from(list(FieldMap.model_fields)), FIELD_VALUES, max_size=3))
def test_a_mapping_that_loads_can_spell_whatever_it_takes(load, keys):
    table = ", ".join(f"{key} = {value}" for key, value in ({"to": "'d'"} | keys).items())
    with suppress(StartupError):
        (mine,) = load(mapped("video.generate", f"prompt.to = 'p', seconds = {{ {table} }}")).models
        for asked in ({"prompt": "a"}, {"prompt": "a", "seconds": 4}):
            assert objections(mine, **asked) or json.loads(json.dumps(sent(mine, **asked)))["p"] == "a"


def test_a_plugin_whose_name_ends_like_a_built_in_leaves_it_its_local_model():
    plugin = replace(CAPABILITIES["web.read"], name="pdf.read")
    models = {model.name: model.capability for model in config.shipped_models({**CAPABILITIES, "pdf.read": plugin})}
    assert (models["local-read"], models["local-pdf-read"]) == ("web.read", "pdf.read")
