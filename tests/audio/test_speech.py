"""Speaking and transcribing through a gateway: on the real local engines, and on a simulated vendor."""

import io
import wave
from pathlib import Path

import psutil
import pytest
from aiohttp import web

from tests.support import media, needs, speech
from tests.support.client import ok, refusal
from tests.support.gateway import ALLOWED_HOST, Gateway
from tests.support.loopback import LoopbackServer, reply
from tests.support.speech import SENTENCE, likeness
from tests.support.waiting import eventually

# New models come first, so these are named by the tests that want them, and the shipped ones by the rest.
MODELS = """
[[models]]
name = "own-voice"
like = "piper"
upstream = "{voices}"
fields = {{ text.to = "text", voice = {{ to = "voice", default = "narrator" }} }}

[[models]]
name = "lost-whisper"
like = "whisper"
upstream = "{voices}/nothing"

[[models]]
name = "queued"
capability = "audio.transcribe"
provider = "studio"
upstream = "fal-ai/wizper"
credits = 10
"""
HEARD = reply(200, {"text": "Good morning.", "chunks": []})


@pytest.fixture(scope="module")
def voices(tmp_path_factory):
    return tmp_path_factory.mktemp("voices")


@pytest.fixture(scope="module")
def gateway(services, vendors, voices, tmp_path_factory):
    needs.program("ffmpeg")
    config = speech.config() + MODELS.format(voices=voices) + vendors.providers()
    environment = speech.hub_environment() | {"HF_TOKEN": "hf_of_the_operator"}
    with Gateway(services, tmp_path_factory.mktemp("speech"), config, environment=environment) as running:
        yield running
        assert "Traceback" not in running.logs()


@pytest.fixture(scope="module")
def spoken(gateway, tmp_path_factory):
    """A WAV file of the sentence."""
    audio = gateway.tenant().succeed("audio.speak", {"text": SENTENCE, "format": "wav"}, model="piper")["audio"]
    assert (audio["media_type"], audio["name"]) == ("audio/wav", "audio.wav")
    (path := tmp_path_factory.mktemp("spoken") / "sentence.wav").write_bytes(gateway.http.get(audio["url"]).content)
    return path


def silence(seconds, rate=8000):
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((1, 1, rate, 0, "NONE", ""))
        file.writeframes(b"\x80" * int(seconds * rate))
    return content.getvalue()


def transcribe(tenant, content, model="whisper", name="recording", **fields):
    return tenant.finish("audio.transcribe", {"source": tenant.upload(content, name)["id"], **fields}, model=model)


def failure(job, code):
    assert (job["status"], job["error"]["code"], job["credits"]["charged"]) == ("failed", code, 0), job
    return job["error"]


def engine_of(gateway, program):
    def running():
        for child in psutil.Process(gateway.workers[0].pid).children(recursive=True):
            try:
                if child.cmdline()[3:5] == ["-m", f"capgate.content.speech.{program}"]:
                    return child
            except psutil.NoSuchProcess:
                continue
        return None

    return eventually(running)


def is_under_way(tenant, job, message):
    progress = tenant.job(job)["progress"]
    return progress and progress["message"] == message and 0 < progress["done"] < progress["total"]


@pytest.mark.parametrize(("format", "media_type"), [("opus", "audio/ogg"), ("flac", "audio/flac")])
def test_speech_comes_in_the_format_and_at_the_speed_that_was_asked(tenant, spoken, format, media_type):
    asked = {"text": SENTENCE, "format": format, "options": {"speed": 2}}
    job = tenant.finish("audio.speak", asked, model="piper")
    audio = job["output"]["audio"]
    assert (audio["media_type"], audio["name"], job["credits"]["charged"]) == (media_type, f"audio.{format}", 1)
    with wave.open(str(spoken)) as usual:
        assert 0.4 < audio["seconds"] / (usual.getnframes() / usual.getframerate()) < 0.8


@pytest.mark.parametrize(
    ("asked", "words"),
    [({"text": "… 🦊 !?"}, "nothing to say"), ({"text": "Hello", "voice": "someone/else"}, "en_US-john-medium")],
)
def test_text_with_no_words_or_a_voice_that_is_not_listed_is_refused(tenant, asked, words):
    assert words in refusal(tenant.run("audio.speak", asked, model="piper"), 422, "invalid_input")["detail"]


def test_a_refusal_by_the_named_model_lists_those_that_would_take_the_input(tenant):
    refused = tenant.run("audio.speak", {"text": "Hello.", "format": "flac"}, model="own-voice")
    assert refusal(refused, 422, "invalid_input")["hint"].startswith("These models take this input: piper. ")


def test_a_script_that_the_voice_cannot_read_is_an_error(tenant):
    job = tenant.finish("audio.speak", {"text": "The sign said 出口."}, model="piper")
    assert "cannot read the script of '出'" in failure(job, "invalid_input")["detail"]


@pytest.mark.usefixtures("spoken")
def test_an_operator_adds_a_voice_from_a_folder_and_callers_can_name_no_other(tenant, voices):
    from huggingface_hub import hf_hub_download

    for suffix in (".onnx", ".onnx.json"):
        cached = hf_hub_download("rhasspy/piper-voices", f"en/en_US/ljspeech/medium/en_US-ljspeech-medium{suffix}")
        for name in ("narrator", "unlisted"):
            (voices / f"{name}{suffix}").symlink_to(cached)
    assert tenant.succeed("audio.speak", {"text": "Hello."}, model="own-voice")["audio"]["seconds"] > 0.2
    job = tenant.finish("audio.speak", {"text": "Hello.", "voice": "unlisted"}, model="own-voice")
    assert "has only the voices narrator" in failure(job, "invalid_input")["detail"]


def test_a_model_that_cannot_be_loaded_tells_the_operator_what_to_set(gateway, tenant, voices):
    detail = failure(transcribe(tenant, silence(1), "lost-whisper"), "provider_unavailable")["detail"]
    assert "CAPGATE_CONFIG" in detail
    assert "upstream of 'lost-whisper'" in detail
    assert str(voices) not in detail
    assert f"{voices}/nothing lacks" in gateway.logs()


def test_long_speech_shows_progress_holds_no_secret_and_stops_on_cancel(gateway, tenant):
    job = tenant.start("audio.speak", {"text": "word after word " * 400}, model="piper")
    engine = engine_of(gateway, "speaker")
    assert not [name for name in engine.environ() if name.startswith("CAPGATE") or name.endswith(("KEY", "HF_TOKEN"))]
    eventually(lambda: is_under_way(tenant, job, "speaking"))
    folder = Path(engine.cmdline()[-1])
    engine.suspend()  # so that it cannot end by finishing
    assert ok(tenant.post(f"/v1/jobs/{job['id']}/cancel"))["credits"]["charged"] == 0
    eventually(lambda: not engine.is_running() and not folder.exists())


def test_a_long_transcription_shows_progress_and_stops_on_cancel(gateway, tenant, spoken, tmp_path):
    long = speech.ffmpeg("-stream_loop", 30, "-i", spoken, "-ar", 8000, tmp_path / "long.wav")
    job = tenant.start("audio.transcribe", {"source": tenant.upload(long)["id"]}, model="whisper")
    engine = engine_of(gateway, "listener")
    eventually(lambda: is_under_way(tenant, job, "transcribing"), seconds=120)
    engine.suspend()
    assert ok(tenant.post(f"/v1/jobs/{job['id']}/cancel"))["credits"]["charged"] == 0
    eventually(lambda: not engine.is_running())


@pytest.mark.parametrize(
    ("made", "options", "name"),
    [("a.m4a", ("-ac", 2, "-ar", 44100), "memo.mp3"), ("a.ogg", ("-ar", 8000), "call.ogg")],
)
def test_ordinary_recordings_are_transcribed(tenant, spoken, tmp_path, made, options, name):
    job = transcribe(tenant, speech.ffmpeg("-i", spoken, *options, tmp_path / made), name=name, language="en")
    assert likeness(job["output"]["text"]) > 0.8
    assert job["credits"]["charged"] == 1


def test_speech_late_in_a_long_recording_keeps_its_time_and_the_silence_has_no_words(tenant, spoken, tmp_path):
    late = speech.ffmpeg("-i", spoken, "-af", "adelay=310s", "-ar", 16000, tmp_path / "late.flac")
    job = transcribe(tenant, late)
    assert likeness(job["output"]["text"]) > 0.8
    assert all(309 < each["start"] < each["end"] < 318 for each in job["output"]["segments"])
    assert job["credits"]["charged"] == 6


def test_max_seconds_cuts_a_recording_and_silence_gives_no_text(tenant, spoken, tmp_path):
    late = speech.ffmpeg("-i", spoken, "-af", "adelay=70s", tmp_path / "late.flac")
    job = transcribe(tenant, late, max_seconds=60)
    assert (job["output"], job["credits"]["charged"]) == ({"text": "", "segments": []}, 1)


@pytest.mark.parametrize("model", ["whisper", "queued"])
def test_a_file_with_no_sound_to_hear_fails_before_any_vendor_is_asked(tenant, spoken, tmp_path, model):
    mute = speech.ffmpeg("-f", "lavfi", "-i", "color=size=32x32:duration=1", tmp_path / "mute.mp4")
    whole = speech.ffmpeg("-i", spoken, tmp_path / "whole.m4a")
    for content in (mute, whole[: len(whole) // 2], b"Just words."):
        job = transcribe(tenant, content, model)
        assert "input.source" in failure(job, "unsupported_type")["detail"]
        assert not [each for each in tenant.events(job) if each["data"].get("provider") == "studio"]


def test_a_language_that_the_model_does_not_know_is_refused(tenant):
    asked = {"source": tenant.upload(silence(1))["id"], "language": "xx"}
    problem = refusal(tenant.run("audio.transcribe", asked, model="whisper"), 422, "invalid_input")
    assert problem["errors"][0]["field"] == "input.language"


def test_a_quote_is_for_max_seconds_or_else_the_known_length_or_else_an_hour(tenant):
    def quoted(source, **fields):
        asked = {"input": {"source": source, **fields}, "model": "whisper"}
        return ok(tenant.post("/v1/quote/audio.transcribe", asked))["credits"]

    stored = tenant.upload(silence(61))
    assert quoted(stored["id"]) == quoted(stored["url"]) == quoted(media.data_uri(silence(61), "audio/wav")) == 2
    assert quoted(stored["id"], max_seconds=10) == 1
    assert quoted(f"http://{ALLOWED_HOST}/talk.mp3") == 60


def test_a_drive_file_is_pinned_with_its_length_and_a_repeat_is_told_by_what_was_sent(tenant, script):
    def save(content):
        stored = tenant.upload(media.marked(content, script))["id"]
        return tenant.succeed("drive.upload", {"files": [{"path": "talk.wav", "source": stored}]})["files"][0]

    script.always("fal", "result", HEARD)
    first = save(silence(5))
    sent = {"model": "queued", "headers": {"Idempotency-Key": "talk"}}
    job = tenant.start("audio.transcribe", {"source": "drive:/talk.wav"}, **sent)
    save(silence(200))
    assert tenant.start("audio.transcribe", {"source": "drive:/talk.wav"}, **sent)["id"] == job["id"]
    job = tenant.ended(job)
    assert (job["input"], job["credits"]["charged"]) == ({"source": first["artifact"]["id"], "max_seconds": 60}, 10)


def test_a_vendor_is_paid_for_the_real_length_however_many_polls_it_takes(tenant, script):
    script.always("fal", "result", HEARD).working = True
    source = tenant.upload(media.marked(silence(61), script))["id"]
    job = tenant.start("audio.transcribe", {"source": source, "max_seconds": 600}, model="queued")
    assert job["credits"]["reserved"] == 100
    eventually(lambda: len(script.seen["status"]) > 1)
    script.working = False
    job = tenant.ended(job)
    assert job["output"] == {"text": "Good morning.", "segments": [{"start": 0, "end": 61, "text": "Good morning."}]}
    assert job["credits"]["charged"] == 20
    assert b"max_seconds" not in script.seen["submit"][0].body


@pytest.mark.parametrize("model", ["whisper", "queued"])
def test_a_recording_longer_than_was_reserved_for_is_refused_and_not_shortened(tenant, model):
    async def recording(_request):
        return web.Response(body=silence(3605, rate=1000))

    server = LoopbackServer([web.get("/talk", recording)], ALLOWED_HOST)
    try:
        job = tenant.finish("audio.transcribe", {"source": f"{server.url}/talk"}, model=model)
    finally:
        server.close()
    assert "max_seconds" in failure(job, "too_large")["hint"]


def test_a_recording_known_to_be_past_the_limit_is_refused_at_once(tenant):
    source = tenant.upload(silence(6 * 3600 + 60, rate=100))["id"]
    assert "max_seconds" in refusal(tenant.run("audio.transcribe", {"source": source}), 413, "too_large")["hint"]


def test_without_ffmpeg_speech_is_wav_another_format_is_refused_and_transcription_works(launch):
    tenant = launch(config=speech.config(), environment=speech.hub_environment(), ffmpeg="/no/ffmpeg").tenant()
    # Neither dashes nor brackets make options or phonemes of it.
    audio = tenant.succeed("audio.speak", {"text": f"--[[{SENTENCE}]]"})["audio"]
    assert audio["media_type"] == "audio/wav"
    assert likeness(tenant.succeed("audio.transcribe", {"source": audio["id"]})["text"]) > 0.8
    job = tenant.finish("audio.speak", {"text": SENTENCE, "format": "mp3"})
    assert "CAPGATE_FFMPEG" in failure(job, "not_configured")["detail"]


def test_without_its_extra_each_capability_says_what_to_install(launch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules.update(piper=None, faster_whisper=None)\n")
    tenant = launch(config="", workers=0, environment={"PYTHONPATH": str(tmp_path)}).tenant()
    for extra, asked in (("speak", {"text": "Hello."}), ("transcribe", {"source": tenant.upload(silence(1))["id"]})):
        problem = refusal(tenant.run(f"audio.{extra}", asked), 409, "not_configured")
        assert f'pip install ".[{extra}]"' in problem["detail"]
