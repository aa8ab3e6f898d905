"""The operator's TOML file and the vendors' variables."""

import re
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capgate.capabilities import BUILT_IN
from capgate.infra.errors import StartupError
from capgate.providers import config
from tests.support import needs

CAPABILITIES = {capability.name: capability for capability in BUILT_IN}
KEYED = ("openai", "brave", "tavily", "exa", "firecrawl")
EVERY_VENDOR = {"FAL_KEY": "fal-1", "SEARXNG_URL": "http://127.0.0.1:1/"} | {f"{v.upper()}_API_KEY": "k" for v in KEYED}
MANUAL = (needs.ROOT / "docs/providers.md").read_text()

STUDIO = '[providers.studio]\nkind = "fal"\napi_key_env = "STUDIO_KEY"\n'
IMAGE = {"name": "'mine'", "capability": "'image.generate'", "provider": "'studio'", "upstream": "'a/b'", "credits": 1}


def model(**changes):
    return "[[models]]\n" + "".join(f"{key} = {value}\n" for key, value in (IMAGE | changes).items() if value != "")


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

    return load


@pytest.mark.parametrize(
    ("environment", "providers"),
    [
        ({}, set()),
        ({"FAL_KEY": " "}, set()),
        ({"FAL_KEY": "k"}, {"fal"}),
        *(({f"{vendor.upper()}_API_KEY": "k"}, {vendor}) for vendor in KEYED),
        (EVERY_VENDOR, {*KEYED, "fal", "searxng"}),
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
    del shipped["gpt-image-2.5-flare"]
    assert list(changed.items()) == list(shipped.items())


def test_new_models_come_first_in_the_files_order(load):
    file = STUDIO + model(name="'z'") + "[[models]]\nname = 'nano-banana-2'\ncredits = 1\n" + model(name="'a'")
    assert list(by_name(load(file, FAL_KEY="k")))[:4] == ["z", "a", "flux-schnell", "nano-banana-2"]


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


def test_the_manuals_own_mappings_work(load):
    flare, house, *_ = load(toml_blocks(MANUAL)[2], **EVERY_VENDOR).models
    assert (flare.upstream, flare.credits) == ("gpt-image-2.6-flare", 200)
    assert flare.translate({"prompt": "p"}) == {"prompt": "p", "size": "1024x1024", "quality": "high"}
    asked = {"prompt": "p", "seconds": 10, "options": {"seed": 7}}
    assert house.translate(asked) == {"prompt": "p", "length": "long", "seed": 7}


def test_the_manual_lists_the_shipped_models_and_prices():
    listed = re.findall(r"^\| `(\S+)` \| `(\w+)` \| (\d+) \| (\w+) \|", MANUAL, re.MULTILINE)
    shipped = config.load(None, EVERY_VENDOR, CAPABILITIES).models
    assert listed == [(m.name, m.provider, str(m.credits), CAPABILITIES[m.capability].unit.name) for m in shipped]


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
    "the kind 'fal' serves only image.generate, video.generate": STUDIO + model(capability="'web.search'"),
    "upstream must give the vendor's id": STUDIO + model(upstream=""),
    "model 'mine': credits: Field required": STUDIO + model(credits=""),
    "credits: Input should be a valid integer": STUDIO + model(credits=0.5),
    "credits: Input should be greater than or equal to 0": STUDIO + model(credits=-1),
    "enabled: Input should be a valid boolean": STUDIO + model(enabled="'no'"),
    "fields.promt is not in its input. Did you mean 'prompt'?": STUDIO + model(fields="{ promt.to = 'p' }"),
    "fields must map prompt": STUDIO + model(fields="{ count.to = 'n' }"),
    "its default is not valid": STUDIO + model(fields="{ count = { to = 'n', max = 1, default = 2 } }"),
    "a default in fields is not valid: seconds:": STUDIO
    + model(capability="'video.generate'", fields="{ prompt.to = 'p', seconds = { to = 'd', default = '8s' } }"),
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
    st.dictionaries(st.sampled_from([*IMAGE, "like", "enabled", "fields", "fixed", "options"]), ODD_VALUES, max_size=2),
    st.sampled_from(["kind", "base_url", "base_url_env", "api_key_env"]),
    ODD_VALUES,
)
def test_a_value_of_any_type_loads_or_is_explained_and_never_crashes(load, changes, key, value):
    for content in (STUDIO + model(**changes), f"[providers.fal]\n{key} = {value}"):
        with suppress(StartupError):
            assert isinstance(load(content, FAL_KEY="k"), config.Config)
