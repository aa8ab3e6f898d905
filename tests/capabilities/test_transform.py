import io
import struct
import zlib

import pytest
from PIL import ExifTags, Image, ImageCms, ImageOps, ImageSequence

from capgate.content.transform import transform
from capgate.content.transform_plan import Wanted
from capgate.infra.errors import TooLarge, UnsupportedType
from tests.support import media
from tests.support.client import ok, refusal

RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def changed(content, max_pixels=1_000_000, **wanted):
    return Image.open(io.BytesIO(transform(content, Wanted(**wanted), max_pixels)[0]))


def near(colour):
    return pytest.approx(colour, abs=12)


def corners(image):
    rgb = image.convert("RGB")
    return [level for x in (4, rgb.width - 5) for y in (4, rgb.height - 5) for level in rgb.getpixel((x, y))]


def animation(format, **options):
    first, *rest = (Image.new("RGB", (40, 20), colour) for colour in (RED, GREEN, BLUE))
    return saved(first, format, save_all=True, append_images=rest, duration=[100, 200, 300], **options)


def png_claiming(width, height):
    """Its pixels are missing, so only a refusal that comes before decoding can be about its size."""
    small = media.image()
    header = b"IHDR" + struct.pack(">II", width, height) + small[24:29]
    return small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]


@pytest.mark.parametrize(
    ("wanted", "size"),
    [
        ({}, (200, 100)),
        ({"width": 50}, (50, 25)),
        ({"height": 200, "fit": "cover"}, (400, 200)),
        ({"width": 1}, (1, 1)),
        ({"width": 50, "height": 50}, (50, 25)),
        ({"width": 50, "height": 50, "fit": "cover"}, (50, 50)),
        ({"width": 50, "height": 70, "fit": "fill"}, (50, 70)),
    ],
)
def test_the_size_follows_width_height_and_fit(wanted, size):
    assert changed(media.image(200, 100, "JPEG"), **wanted).size == size


def test_cover_keeps_the_middle_and_fill_keeps_everything():
    flag = Image.new("RGB", (300, 100), RED)
    flag.paste(GREEN, (100, 0, 200, 100))
    assert corners(changed(saved(flag), width=50, height=50, fit="cover")) == near(GREEN * 4)
    assert corners(changed(saved(flag), width=50, height=50, fit="fill")) == near(RED * 4)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_upright_and_loses_its_exif(format, orientation):
    photo = Image.new("RGB", (120, 80), WHITE)
    photo.paste(RED, (0, 0, 60, 40))
    photo.paste(BLUE, (60, 0, 120, 40))
    photo.getexif().update({ExifTags.Base.Orientation: orientation, ExifTags.Base.Artist: "Ann"})
    upright = ImageOps.exif_transpose(photo)

    result = changed(saved(photo, format, exif=photo.getexif()), width=upright.width // 2)
    assert result.size == (upright.width // 2, upright.height // 2)
    assert corners(result) == near(corners(upright))
    assert not result.getexif()


def test_broken_exif_does_not_spoil_a_good_picture():
    assert changed(media.image(format="JPEG", exif=b"Exif\0\0nonsense"), width=32).size == (32, 24)


def half_clear(mode):
    if mode == "P":
        image = Image.new("P", (80, 40), 0)
        image.putpalette(GREEN + RED)
        image.paste(1, (40, 0, 80, 40))
        return saved(image, transparency=0)
    image = Image.new("RGBA", (80, 40), (*GREEN, 0))
    image.paste((*RED, 255), (40, 0, 80, 40))
    return saved(image.convert(mode), **({"transparency": GREEN} if mode == "RGB" else {}))


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "RGB"])
@pytest.mark.parametrize("format", ["png", "webp", "avif", "gif"])
def test_transparency_is_kept(mode, format):
    result = changed(half_clear(mode), width=40, format=format)
    assert result.format == format.upper()
    assert [result.convert("RGBA").getpixel((x, 10))[3] for x in (2, 37)] == [0, 255]


def test_a_jpeg_is_white_where_the_image_was_transparent():
    assert corners(changed(half_clear("RGBA"), format="jpeg")) == near(WHITE * 2 + RED * 2)


@pytest.mark.parametrize("format", ["png", "jpeg", "webp", "avif", "gif"])
@pytest.mark.parametrize(
    ("mode", "value", "source", "colour"),
    [
        ("CMYK", (0, 255, 255, 0), "JPEG", RED),
        ("I;16", 0x8080, "PNG", (128,) * 3),
        ("I;16B", 0x4040, "TIFF", (64,) * 3),
        ("F", 0.5, "TIFF", (128,) * 3),
        ("LAB", (255, 128, 128), "TIFF", WHITE),
        ("1", 1, "BMP", WHITE),
    ],
)
def test_every_colour_mode_keeps_its_look(mode, value, source, colour, format):
    result = changed(saved(Image.new(mode, (40, 40), value), source), width=20, format=format)
    assert corners(result) == near(colour * 4)


def test_a_colour_profile_is_kept():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert changed(media.image(format="JPEG", icc_profile=profile), format="webp").info["icc_profile"] == profile


@pytest.mark.parametrize(
    ("source", "format"), [("GIF", None), ("GIF", "webp"), ("WEBP", "gif"), ("PNG", None), ("AVIF", None)]
)
def test_an_animation_keeps_its_frames_and_pace(source, format):
    frames = ImageSequence.all_frames(changed(animation(source), width=20, format=format), lambda f: f.convert("RGB"))
    assert [(frame.size, frame.info["duration"]) for frame in frames] == [((20, 10), ms) for ms in (100, 200, 300)]
    assert [frame.getpixel((5, 5)) for frame in frames] == [near(RED), near(GREEN), near(BLUE)]


@pytest.mark.parametrize(("repeats", "plays"), [({}, 1), ({"loop": 0}, 0), ({"loop": 2}, 3)])
def test_an_animation_plays_as_often_as_before(repeats, plays):
    assert changed(animation("GIF", **repeats)).info.get("loop") == repeats.get("loop")
    assert changed(animation("GIF", **repeats), format="webp").info["loop"] == plays


@pytest.mark.parametrize(("source", "format"), [("GIF", "png"), ("GIF", "jpeg"), ("TIFF", "gif"), ("MPO", None)])
def test_a_still_is_made_from_the_first_frame(source, format):
    result = changed(animation(source), format=format)
    assert (result.format, getattr(result, "n_frames", 1)) == ((format or "jpeg").upper(), 1)
    assert corners(result) == near(RED * 4)


@pytest.mark.parametrize("format", ["jpeg", "webp", "avif"])
def test_a_lower_quality_makes_a_smaller_file(format):
    low, high = (transform(media.noise(), Wanted(format=format, quality=q), 10_000)[0] for q in (20, 95))
    assert len(low) < len(high)


@pytest.mark.parametrize(
    ("content", "wanted", "message"),
    [
        (png_claiming(50_000, 50_000), {"width": 10}, "The image has 50000 × 50000 pixels; the limit is 1 megapixels"),
        (media.image(), {"width": 40_000}, "The result would have 40000 × 30000 pixels"),
        (animation("GIF"), {"width": 1000}, "1000 × 500 pixels in each of 3 frames"),
        (media.image(20_000, 2), {"format": "webp"}, "as webp, the limit is 16383 a side"),
    ],
    ids=["input", "output", "frames", "side"],
)
def test_an_image_past_a_limit_is_refused(content, wanted, message):
    with pytest.raises(TooLarge, match=message):
        changed(content, **wanted)


@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "TIFF"])
def test_an_image_cut_short_is_refused(format):
    whole = media.noise(format=format)
    with pytest.raises(UnsupportedType):
        changed(whole[: len(whole) * 2 // 3], width=8)


def test_a_transform_answers_in_the_same_call_and_costs_one_credit(gateway, tenant):
    photo = tenant.upload(media.image(400, 200), "图表 🎨.png")
    asked = {"image": photo["id"], "width": 100, "height": 100, "fit": "cover", "format": "JPG"}
    job = ok(tenant.run("image.transform", asked))
    assert (job["status"], job["model"], job["credits"]["charged"]) == ("succeeded", "local-transform", 1)
    (image,) = job["output"]["images"]
    assert (image["name"], image["media_type"], image["width"]) == ("图表 🎨.jpg", "image/jpeg", 100)
    assert Image.open(io.BytesIO(gateway.http.get(image["url"]).content)).size == (100, 100)


def test_a_transform_that_fails_costs_and_stores_nothing(tenant):
    page, picture = tenant.upload(b"<svg/>", "logo.svg"), tenant.upload(media.image(), "a.png")
    for asked, code in [
        ({"image": page["id"]}, "unsupported_type"),
        ({"image": picture["id"], "width": 10**5}, "too_large"),
    ]:
        job = tenant.finish("image.transform", asked)
        assert (job["error"]["code"], job["credits"]["charged"]) == (code, 0)
    refusal(tenant.run("image.transform", {"image": picture["id"], "width": 0}), 422, "invalid_input")
    assert tenant.usage()["storage"]["used"] == page["size"] + picture["size"]
