from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st
from pydantic import SecretStr

from capgate.capabilities import FEATURES
from capgate.infra.schema import Input
from capgate.runtime.catalog.intent import Pins
from capgate.runtime.jobs import pinning, summary

SEND = SimpleNamespace(summary="Send a parcel: by post, or by hand.", summarise=None)


class Parcel(Input):
    password: SecretStr | None = None
    url: str | None = None
    items: list[str] | None = None
    tracked: bool = False
    weight: float = 1


def test_the_default_tells_what_was_given_but_no_password_or_token():
    parcel = Parcel(password="sesame", url="https://example.com/a?token=hush", items=["a", "b"], tracked=True)
    assert summary.in_general(SEND, parcel) == "Send a parcel: url “https://example.com/a”, items (2), tracked yes."
    assert summary.in_general(SEND, Parcel()) == "Send a parcel."


def test_every_capability_has_a_short_default():
    for capability in (each for feature in FEATURES for each in feature.capabilities):
        words = summary.in_general(capability, capability.input.model_validate(capability.example))
        assert words.startswith(capability.summary[:10]), words
        assert len(words) < 500, words


@given(*[st.text(st.sampled_from("a“”\n\u202e .") | st.characters(), min_size=1).map(lambda text: "a" + text * 40)] * 3)
def test_an_agents_words_stay_inside_their_quotes_on_one_short_line(text, agent, goal):
    job = SimpleNamespace(reserved=1, model="post", actor="api_key", agent=agent, goal=goal, label=None)
    words = summary.of(SEND, job, Parcel(items=[text]), Pins())
    assert [mark for mark in words if mark in "“”"] == ["“", "”"] * 3
    assert words.isprintable()
    assert len(words) < 900


def test_the_record_of_a_large_folder_is_bounded():
    pins = Pins(files={f"drive:/{number}": {"artifact_id": "art_1", "version": 2} for number in range(5000)})
    recorded = pinning.for_the_record(Parcel(), pins)
    assert (len(recorded["files"]), recorded["more_files"]) == (100, 4900)
