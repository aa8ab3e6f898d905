"""Resizes, crops and converts an image. This runs in a parser process, which alone loads Pillow."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from PIL import ExifTags, Image, ImageCms, ImageOps, ImageSequence, UnidentifiedImageError

from capgate.content.transform_plan import Wanted, output_format, output_size, require_pixels
from capgate.infra.errors import GatewayError, UnsupportedType

_READABLE = ["PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "TIFF"]
_QUALITY = {"jpeg": 85, "webp": 85, "avif": 65}
_TURN = Image.Transpose
_UPRIGHT = {
    2: _TURN.FLIP_LEFT_RIGHT,
    3: _TURN.ROTATE_180,
    4: _TURN.FLIP_TOP_BOTTOM,
    5: _TURN.TRANSPOSE,
    6: _TURN.ROTATE_270,
    7: _TURN.TRANSVERSE,
    8: _TURN.ROTATE_90,
}
_SIDEWAYS = (_TURN.TRANSPOSE, _TURN.ROTATE_270, _TURN.TRANSVERSE, _TURN.ROTATE_90)


def transform(content: bytes, wanted: Wanted, max_pixels: int) -> tuple[bytes, str]:
    """The new image, and its format."""
    Image.MAX_IMAGE_PIXELS = None  # the limit is ours, and checked before anything is decoded
    with _reading(), Image.open(io.BytesIO(content), formats=_READABLE) as image:
        require_pixels("The image has", image.size, 1, max_pixels)
        format = output_format(wanted, image.format)
        count = getattr(image, "n_frames", 1) if _stays_animated(image, format) else 1
        require_pixels("The image has", image.size, count, max_pixels)

        # Turning comes last, when there is least to turn.
        turn = _turn(image)
        size = output_size(wanted, _as_turned(image.size, turn), format)
        require_pixels("The result would have", size, count, max_pixels)
        size = _as_turned(size, turn)
        image.draft(None, (2 * size[0], 2 * size[1]))  # a JPEG can be decoded at a fraction of its size

        options, frames, durations = _options(image, wanted, format), [], []
        for frame in ImageSequence.Iterator(image) if count > 1 else [image]:
            require_pixels("The image has", frame.size, count, max_pixels)  # a GIF's frame can outgrow its canvas
            picture = _resized(_plain(frame), size, crop=wanted.crops)
            frames.append(picture if turn is None else picture.transpose(turn))
            durations.append(frame.info.get("duration", 0))
        if count > 1:
            options |= {"save_all": True, "append_images": frames[1:], "duration": durations, **_loop(image, format)}

    for frame in frames:
        frame.info = {}  # or some writers would copy EXIF, with its turn and its place, and comments
    result = io.BytesIO()
    (_on_white(frames[0]) if format == "jpeg" else frames[0]).save(result, format, **options)
    return result.getvalue(), format


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (GatewayError, MemoryError):
        raise
    except UnidentifiedImageError:
        raise UnsupportedType("The file is not a whole PNG, JPEG, GIF, WebP, AVIF, BMP or TIFF image.") from None
    except Exception:  # a broken file can make a decoder raise anything
        raise UnsupportedType("The image is damaged or cut short.") from None


def _stays_animated(image: Image.Image, format: str) -> bool:
    source = (image.format or "").lower()  # the further pictures in a TIFF or a JPEG are pages and previews
    return source in ("gif", "webp", "png", "avif") and format in ("gif", "webp", source)


def _turn(image: Image.Image) -> Image.Transpose | None:
    if image.format == "TIFF":  # Pillow turns these itself
        return None
    if image.format == "PNG":
        image.load()  # its EXIF may follow the pixels, and damage to those must not pass for broken EXIF
    with suppress(Exception):  # editors leave broken EXIF in good pictures
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return None


def _as_turned(size: tuple[int, int], turn: Image.Transpose | None) -> tuple[int, int]:
    return (size[1], size[0]) if turn in _SIDEWAYS else size


def _plain(image: Image.Image) -> Image.Image:
    """Eight bits a channel, in grey, RGB or RGBA: what resizes smoothly, and what every format takes."""
    image.load()
    if image.mode.startswith("I") or image.mode == "F":
        return _eight_bit_grey(image)
    if image.mode in ("CMYK", "LAB"):
        with suppress(KeyError, OSError, ImageCms.PyCMSError):  # without a usable profile, Pillow's formula serves
            profile, srgb = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, ImageCms.ImageCmsProfile(profile), srgb, outputMode="RGB") or image
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _eight_bit_grey(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit picture white."""
    if image.mode == "F":
        return image.point(lambda value: value * 255 + 0.5).convert("L")
    levels = image.convert("I")
    grey = levels.point([round(level / 257) for level in range(2**16)], "L")
    if (clear := image.info.get("transparency")) is None:
        return grey
    alpha = levels.point([0 if level == clear else 255 for level in range(2**16)], "L")
    return Image.merge("RGBA", (grey, grey, grey, alpha))


def _resized(image: Image.Image, size: tuple[int, int], *, crop: bool) -> Image.Image:
    smooth = Image.Resampling.LANCZOS
    return ImageOps.fit(image, size, smooth) if crop else image.resize(size, smooth)


def _on_white(image: Image.Image) -> Image.Image:
    if image.mode != "RGBA":
        return image
    flat = Image.new("RGB", image.size, "white")
    flat.paste(image, mask=image)
    return flat


def _options(image: Image.Image, wanted: Wanted, format: str) -> dict[str, Any]:
    options: dict[str, Any] = {"quality": wanted.quality or _QUALITY[format]} if format in _QUALITY else {}
    # The profile's header names its colour space. Only one for RGB still describes the result.
    if (profile := image.info.get("icc_profile")) and profile[16:20] == b"RGB ":
        options["icc_profile"] = profile
    if format == "gif":
        options["disposal"] = 2  # each frame is whole, so none may show through the next
    return options


def _loop(image: Image.Image, format: str) -> dict[str, int]:
    """A GIF counts repeats, and plays once where it gives no count. The others count plays. 0 is for ever."""
    plays = image.info.get("loop", 0)
    if image.format == "GIF":
        plays = 1 if "loop" not in image.info else plays and min(plays + 1, 2**16 - 1)
    if format != "gif":
        return {"loop": plays}
    return {} if plays == 1 else {"loop": min(max(0, plays - 1), 2**16 - 1)}
