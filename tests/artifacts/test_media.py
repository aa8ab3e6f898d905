"""What the probe learns of a file. Its parsers run in this process here; test_size_limits.py uses the real ones."""

import asyncio
import struct
import subprocess
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from capgate.content.measure import Measures, measure_image, measure_movie
from capgate.infra.errors import TooLarge, UnsupportedType
from capgate.runtime.artifacts import media_types
from capgate.runtime.artifacts.probe import KEPT_BYTES, Media, Probe
from tests.support import media, needs

pytestmark = pytest.mark.filterwarnings("ignore:::PIL")

FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
SAMPLES = [media.mp4(), *(media.noise(8, 6, format) for format in FORMATS)]


def probe(content, cuts=()):
    async def run_here(function, *args, **kwargs):
        return function(*args, **kwargs)

    probing = Probe()
    for start, stop in pairwise([0, *sorted(cuts), None]):
        probing.feed(content[start:stop])
    rt = SimpleNamespace(parsers=SimpleNamespace(run=run_here), settings=SimpleNamespace(max_image_pixels=10**6))
    return asyncio.run(probing.media(rt))


@pytest.fixture
def ffmpeg(tmp_path):
    """Two seconds of a 64 by 48 picture and of sound, in the container that the options ask for."""
    program = needs.program("ffmpeg")

    def make(options, name="out.mp4"):
        sources = "-f lavfi -i testsrc=s=64x48:r=10:d=2 -f lavfi -i sine=d=2 -g 5"
        subprocess.run([program, "-v", "error", *f"{sources} {options}".split(), tmp_path / name], check=True)
        return (tmp_path / name).read_bytes()

    return make


@pytest.mark.parametrize("format", FORMATS)
def test_an_image_is_measured_and_one_cut_short_is_damaged(format):
    content = media.noise(64, 48, format)
    assert probe(content) == Media(f"image/{format.lower()}", Measures(64, 48))
    with pytest.raises(UnsupportedType, match="damaged or cut short"):
        probe(content[: len(content) * 2 // 3]).require("image", "The file")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize(("orientation", "shown"), [(3, (64, 48)), (6, (48, 64))])
def test_a_photo_is_measured_as_it_is_shown(format, orientation, shown):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert probe(media.image(64, 48, format, exif=exif)).measures == Measures(*shown)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_broken_exif_does_not_spoil_a_good_picture(format):
    assert probe(media.image(64, 48, format, exif=b"Exif\0\0not a TIFF header")).measures == Measures(64, 48)


def test_the_pixel_limit_is_judged_from_the_header():
    assert probe(media.image(1000, 1000)).measures == Measures(1000, 1000)
    with pytest.raises(TooLarge, match="1000 × 1001 pixels; the limit is 1 megapixels"):
        probe(media.image(1000, 1001)[:100])


def test_an_image_too_long_to_keep_is_measured_from_its_header_however_it_arrives():
    content = media.noise()[:200] + bytes(KEPT_BYTES)
    assert probe(content) == probe(content, [100, KEPT_BYTES]) == Media("image/png", Measures(64, 48))


@pytest.mark.parametrize(
    ("options", "name", "media_type"),
    [("", "out.mp4", "video/mp4"), ("-movflags faststart", "out.mp4", "video/mp4"), ("", "out.mov", "video/quicktime")],
    ids=["index last", "index first", "quicktime"],
)
def test_a_movie_is_measured_and_one_cut_short_is_damaged(ffmpeg, options, name, media_type):
    content = ffmpeg(options, name)
    assert probe(content) == Media(media_type, Measures(64, 48, pytest.approx(2, abs=0.1)))
    assert probe(content[:-1]).damaged
    assert probe(content[: len(content) // 2]).damaged


@pytest.mark.parametrize("flags", ["frag_keyframe", "frag_keyframe+empty_moov"])
def test_a_fragmented_movie_is_not_given_the_length_of_its_first_fragment(ffmpeg, flags):
    assert probe(ffmpeg(f"-movflags {flags}")) == Media("video/mp4", Measures(64, 48, None))


def test_a_fragmented_movie_that_states_its_whole_length_has_it():
    def box(kind, body):
        return struct.pack(">I4s", 8 + len(body), kind) + body

    header = box(b"mvhd", bytes(12) + struct.pack(">II", 1000, 500))
    assert measure_movie(header + box(b"mvex", box(b"mehd", struct.pack(">II", 0, 90_000)))).seconds == 90


def test_an_mp4_with_no_picture_is_audio(ffmpeg):
    assert probe(ffmpeg("-vn")) == Media("audio/mp4", Measures(seconds=pytest.approx(2, abs=0.1)))


def test_a_movie_shot_upright_is_measured_as_it_is_shown():
    level = struct.pack(">9i", 1 << 16, 0, 0, 0, 1 << 16, 0, 0, 0, 1 << 30)
    turned = struct.pack(">9i", 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    before, kind, track = media.mp4().partition(b"tkhd")
    assert probe(before + kind + track.replace(level, turned, 1)).measures == Measures(180, 320, 4)


@pytest.mark.parametrize("header", [b"\0\0\0\0mdat", b"\0\0\0\1mdat" + (20).to_bytes(8)], ids=["open", "64 bits"])
def test_a_box_may_give_its_size_in_64_bits_or_run_to_the_end(header):
    content = media.mp4() + header + b"data"
    assert probe(content, range(len(content))) == Media("video/mp4", Measures(320, 180, 4))


@given(st.sampled_from(SAMPLES), st.lists(st.integers(0, 100) | st.integers(0, 5000)), st.none() | st.integers(0, 5000))
def test_the_answer_is_the_same_however_the_bytes_are_chunked(sample, cuts, length):
    assert probe(sample[:length], cuts) == probe(sample[:length])


@given(st.sampled_from(SAMPLES), st.integers(0, 800), st.binary(min_size=1, max_size=16))
def test_a_corrupted_file_gets_an_answer_that_fits_the_table_or_a_clear_refusal(sample, at, garbage):
    try:
        width, height, _ = probe(sample[:at] + garbage + sample[at + len(garbage) :]).measures
    except TooLarge:
        return
    assert all(side is None or 0 <= side < 2**31 for side in (width, height))


@given(st.binary(max_size=100))
def test_garbage_has_no_measures(garbage):
    assert measure_image(b"\x89PNG\r\n\x1a\n" + garbage, whole=True, max_pixels=100) is None
    assert measure_movie(garbage) is None


@pytest.mark.parametrize(
    ("content_type", "name", "expected"),
    [
        ("Text/CSV; charset=utf-8", "a.bin", "text/csv"),
        ("application/x-www-form-urlencoded", "NOTES.MD", "text/markdown"),
        ("not a type", "app.mjs", "text/javascript"),
        ("image/jpg", "a.jpg", "application/octet-stream"),
        (None, "README", "application/octet-stream"),
    ],
)
def test_a_file_with_no_signature_is_typed_by_its_sender_then_its_name(content_type, name, expected):
    assert media_types.claimed(content_type, name) == expected
