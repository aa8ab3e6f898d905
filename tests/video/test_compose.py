import os
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from tests.support import media, needs
from tests.support.client import ok, refusal
from tests.support.movies import Movie, made, near, turned
from tests.support.waiting import eventually

RED, GREEN, BLUE, BLACK, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (0, 0, 0), (255, 255, 255)


@pytest.fixture(autouse=True)
def _ffmpeg():
    needs.program("ffmpeg")


def request(tenant, clips, audio=None, **fields):
    """A clip is a file's bytes, or those and its seconds."""
    clips = [clip if isinstance(clip, tuple) else (clip, None) for clip in clips]
    ids = {file: tenant.upload(file)["id"] for file in {*(file for file, _ in clips), audio} if file is not None}
    return {"clips": [{"source": ids[file], "seconds": s} for file, s in clips], "audio": ids.get(audio), **fields}


@pytest.fixture
def compose(tenant, gateway, tmp_path):
    def compose(*clips, **fields):
        job = tenant.finish("video.compose", request(tenant, clips, **fields))
        assert job["status"] == "succeeded", job["error"]
        (path := tmp_path / "video.mp4").write_bytes(gateway.http.get(job["output"]["video"]["url"]).content)
        movie = Movie(path)
        movie.job = job
        return movie

    return compose


def still(colour):
    return media.image(colour=colour)


def test_stills_share_the_narration_and_the_video_plays_in_chromium_for_its_length(compose, tenant):
    narration = made("mp3", "sine=400:d=2:r=22050")
    movie = compose(still(RED), (still(GREEN), 0.5), still(BLUE), audio=narration)

    assert [near(movie.colour(at), RED) for at in (0, 0.7, 0.8)] == [True, True, False]
    assert [near(movie.colour(at), BLUE) for at in (1.2, 1.3, 1.99)] == [False, True, True]
    assert movie.tones(0.05) == movie.tones(1.9) == {400}
    assert (movie.video["codec_name"], movie.video["pix_fmt"], movie.audio["codec_name"]) == ("h264", "yuv420p", "aac")
    content = movie.path.read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    video = movie.job["output"]["video"]
    assert (video["media_type"], video["width"], video["height"]) == ("video/mp4", 64, 48)
    assert any(event["data"].get("total") == 2 for event in tenant.events(movie.job) if event["type"] == "job.progress")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs.chromium(), args=["--no-proxy-server"])
        tab = browser.new_page(offline=True)
        played = tab.evaluate(
            """source => new Promise((resolve, reject) => {
                const video = Object.assign(document.createElement("video"), {src: source, muted: true})
                video.onerror = () => reject(video.error.message)
                video.onended = () => {
                    const canvas = new OffscreenCanvas(64, 48).getContext("2d")
                    canvas.drawImage(video, 0, 0)
                    const colour = [...canvas.getImageData(32, 24, 1, 1).data].slice(0, 3)
                    resolve({seconds: video.currentTime, colour, sound: video.webkitAudioDecodedByteCount})
                }
                document.body.appendChild(video).play().catch(reject)
            })""",
            media.data_uri(content, "video/mp4"),
        )
        browser.close()
    assert played["seconds"] == pytest.approx(2, abs=0.05)
    assert near(played["colour"], BLUE, by=20)
    assert played["sound"] > 0


def test_clips_that_differ_in_every_way_keep_their_shape_their_time_and_their_sound(compose):
    red_over_blue = "color=red:s=160x90:r=25:d=1,drawbox=w=80:h=90:c=blue:t=fill"
    movie = compose(
        made("mp4", "color=red:s=160x90:r=30000/1001:d=1", "sine=400:d=1:r=44100"),
        made("webm", "color=lime:s=45x45:r=7:d=1"),
        made("mkv", "color=blue:s=80x90:r=50:d=1,setsar=2", "sine=1000:d=1:r=8000", options="-c:v mpeg4 -ac 6"),
        turned(made("mp4", red_over_blue)),
    )

    assert (movie.size, movie.frame_rate) == ((284, 160), 50)
    assert movie.seconds == pytest.approx(4, abs=0.1), "compressed sound ends on a whole packet"
    assert near(movie.colour(0.5, x=0.02), RED)
    assert [near(movie.colour(1.5, x=x), GREEN) for x in (0.19, 0.25, 0.75, 0.81)] == [False, True, True, False]
    assert near(movie.colour(1.5, x=0.1), BLACK)
    assert near(movie.colour(2.5, x=0.02), BLUE), "its pixels are twice as wide as high"
    assert near(movie.colour(3.5, y=0.25), BLUE)
    assert near(movie.colour(3.5, y=0.75), RED)
    assert near(movie.colour(3.5, x=0.3), BLACK)
    assert [movie.tones(at) for at in (0.9, 1.05, 1.9, 2.05, 2.9, 3.1)] == [{400}, set(), set(), {1000}, {1000}, set()]


def test_pictures_as_people_save_them_come_out_upright_and_in_their_colours(compose):
    pictures = [
        media.phone_photo("JPEG"),
        media.phone_photo("HEIC"),
        media.saved(media.quartered(129, 97), "WEBP"),
        media.saved(media.quartered().convert("CMYK"), "JPEG"),
        media.saved(media.quartered(), "GIF"),
    ]
    clear = media.saved(Image.new("RGBA", (3, 3), (255, 0, 0, 0)))
    movie = compose(*((picture, 0.25) for picture in pictures), clear, aspect_ratio="4:3")

    for number in range(len(pictures)):
        quarters = media.quarters_of(movie.frame(0.1 + number / 4))
        assert all(map(near, quarters, media.QUARTERS)), (number, quarters)
    assert near(movie.colour(2), WHITE)
    assert movie.seconds == 1.25 + 3


def test_an_animated_image_moves(compose):
    red, blue = (Image.new("RGB", (64, 48), colour) for colour in (RED, BLUE))
    movie = compose(
        *(media.saved(red, to, save_all=True, append_images=[blue], duration=500) for to in ("GIF", "WEBP"))
    )

    assert all(map(near, map(movie.colour, (0.25, 0.75, 1.25, 1.75)), (RED, BLUE, RED, BLUE)))
    assert movie.seconds == 2


def test_seconds_cut_or_hold_a_clip_and_audio_is_mixed_in_and_heard_to_its_end(compose):
    red_then_blue = "color=red:s=64x48:d=1,drawbox=c=blue:t=fill:enable='gte(t,0.6)'"
    clip = made("mp4", red_then_blue, "sine=1000:d=1")
    movie = compose((clip, 0.4), (clip, 1.6), (still(GREEN), 0.2), audio=made("ogg", "sine=400:d=3"))

    assert all(map(near, map(movie.colour, (0.3, 0.9, 1.1, 1.9, 2.1, 2.95)), (RED, RED, BLUE, BLUE, GREEN, GREEN)))
    assert [movie.tones(at) for at in (0.2, 1.3, 1.5, 2.9)] == [{400, 1000}, {400, 1000}, {400}, {400}]
    assert movie.seconds == pytest.approx(3, abs=0.05)


def test_pictures_play_on_in_silence_after_short_audio(compose):
    movie = compose((still(RED), 2), audio=made("m4a", "sine=400:d=1"), aspect_ratio="9:16")

    assert (movie.size, movie.seconds) == ((64, 114), 2)
    assert float(movie.audio["duration"]) == pytest.approx(2, abs=0.03)
    assert [movie.tones(at) for at in (0.5, 1.5)] == [{400}, set()]


def test_sound_that_starts_late_in_a_clip_stays_where_it_was(compose):
    late = made("mkv", "color=red:s=64x48:d=1", "sine=400:d=0.5", options="-af asetpts=PTS+0.5/TB -c:v mpeg4 -c:a flac")
    movie = compose(late)

    assert [movie.tones(at) for at in (0.1, 0.4, 0.55, 0.9)] == [set(), set(), {400}, {400}]


def test_sound_and_picture_do_not_drift_over_many_clips(compose):
    loud = made("mp4", "color=red:s=32x32:r=30000/1001:d=1", "sine=400:d=1:r=44100")
    movie = compose(*[(loud, 0.115), (made("mp4", "color=blue:s=32x32:d=1"), 0.115)] * 8)

    assert len(movie.frames) == 56, "16 times 0.115 s, at 30 a second"
    for number in range(len(movie.frames)):
        middle = (number + 0.5) / 30
        assert near(movie.colour(middle), RED) == bool(movie.tones(middle - 0.01, seconds=0.02)), number


def _scrambled():
    whole = made("mp4", "testsrc=s=64x48:d=1", options="-movflags +faststart")
    start = whole.index(b"mdat") + 4
    return whole[:start] + b"\xaa" * (len(whole) - start)


@pytest.mark.parametrize(
    "file",
    [
        pytest.param(lambda: made("mp4", "testsrc=d=2", options="-g 5 -movflags +faststart")[:9000], id="cut short"),
        pytest.param(_scrambled, id="scrambled"),
        pytest.param(lambda: media.noise()[:2000], id="half an image"),
        pytest.param(lambda: made("wav", "sine=d=1"), id="only sound"),
    ],
)
def test_a_file_that_is_no_whole_clip_is_named_and_costs_nothing(tenant, file):
    job = tenant.finish("video.compose", request(tenant, [(still(RED), 0.1), file()]))

    assert job["error"]["code"] == "unsupported_type"
    assert job["error"]["detail"].startswith("input.clips.1.source: ")
    assert job["credits"]["charged"] == 0


def test_audio_that_has_no_sound_is_named(tenant):
    error = tenant.finish("video.compose", request(tenant, [still(RED)], made("mp4", "testsrc=d=1")))["error"]

    assert (error["code"], error["detail"]) == ("unsupported_type", "input.audio: The file has no sound.")


@pytest.mark.parametrize(("count", "seconds"), [(101, 1), (2, 901), (0, 1)])
def test_too_many_clips_or_seconds_are_refused_at_once(tenant, count, seconds):
    problem = refusal(tenant.run("video.compose", request(tenant, [(b"x", seconds)] * count)), 422, "invalid_input")

    assert problem["errors"][0]["field"] == "input.clips"


def descendants(pid):
    for listed in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in read(listed).split():
            yield int(child)
            yield from descendants(child)


def read(path):
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def test_cancel_kills_ffmpeg_and_removes_its_files(gateway, tenant):
    job = tenant.start("video.compose", request(tenant, [(media.image(1920, 1080), 1800)]))

    def encoding():
        commands = {pid: read(f"/proc/{pid}/cmdline").split("\0") for pid in descendants(gateway.workers[0].pid)}
        ours = (pid for pid, words in commands.items() if words[0].endswith("ffmpeg") and "-filter_complex" in words)
        return next(((pid, Path(commands[pid][-2]).parent) for pid in ours), None)

    pid, folder = eventually(encoding)
    assert folder.exists()
    assert os.getpriority(os.PRIO_PROCESS, pid) > os.getpriority(os.PRIO_PROCESS, gateway.workers[0].pid)
    ok(tenant.post(f"/v1/jobs/{job['id']}/cancel"))

    eventually(lambda: not Path(f"/proc/{pid}").exists() and not folder.exists())
    assert (tenant.job(job)["status"], tenant.job(job)["credits"]["charged"]) == ("canceled", 0)
