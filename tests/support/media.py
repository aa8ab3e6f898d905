"""Small, real media files."""

import base64
import io
import random

from PIL import Image

from capgate.providers.sandbox.clip import sample_clip


def image(width=64, height=48, format="PNG", colour="teal", **options):
    file = io.BytesIO()
    Image.new("RGB", (width, height), colour).save(file, format, **options)
    return file.getvalue()


def noise(width=64, height=48, format="PNG"):
    """Most of its bytes are pixels, so that cutting it short loses some."""
    file = io.BytesIO()
    Image.frombytes("RGB", (width, height), random.Random(0).randbytes(3 * width * height)).save(file, format)
    return file.getvalue()


def mp4(seconds=4):
    """320 by 180."""
    return sample_clip("16:9", seconds)


def data_uri(content, media_type="image/png"):
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
