"""The way in to `transform_pixels`. A server imports this to name the function, and so does not load Pillow."""

from capgate.content.transform_plan import Wanted


def transform(content: bytes, wanted: Wanted, max_pixels: int) -> tuple[bytes, str]:
    from capgate.content import transform_pixels

    return transform_pixels.transform(content, wanted, max_pixels)
