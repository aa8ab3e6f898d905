"""Brings in what a page loads late, then photographs it."""

import asyncio
import io
from contextlib import suppress

from capgate.capabilities.web.browser.tab import Tab
from capgate.capabilities.web.screenshot.layout import Layout, measure, report

TALLEST_IMAGE = 8000
MOST_IMAGES = 4
FRAME_SECONDS = 2

_LOAD_EAGERLY = """() => {
  for (const element of document.querySelectorAll('[loading=lazy]')) element.loading = 'eager';
  return scrollY;
}"""
# Waits a few frames, so that the page's observers see what came into view. An empty animation does it, because a
# page whose policy forbids scripts would refuse a callback.
_SCROLL = """async top => {
  scrollTo({top, behavior: 'instant'});
  await document.documentElement.animate([], 50).finished.catch(() => {});
}"""


async def photograph(tab: Tab, *, full_page: bool, most_pixels: int) -> list[bytes]:
    """PNG images as wide as the screen, from the top of the page down."""
    await _load_the_rest(tab, full_page)
    layout = await measure(tab)
    report(tab, layout)
    if not full_page:
        return [await tab.page.screenshot(animations="disabled")]

    tallest = max(1, min(TALLEST_IMAGE, most_pixels // max(layout.width, tab.screen.width)))
    shown = min(layout.height, tallest * MOST_IMAGES)
    if shown < layout.height:
        tab.problems.add("cut", f"The page is {layout.height} px tall, and the images show its first {shown} px.")
    return [await _strip(tab, layout, top, min(tallest, shown - top)) for top in range(0, shown, tallest)]


async def _load_the_rest(tab: Tab, full_page: bool) -> None:
    """Scroll through the page as a reader would. Even for one screen: what is broken further down is a problem too."""
    height = min((await measure(tab)).height, TALLEST_IMAGE * MOST_IMAGES)
    opened_at = await tab.evaluate(_LOAD_EAGERLY)
    async with tab.while_patient():
        for top in range(tab.screen.height, height, tab.screen.height):
            if not await _scroll(tab, top):
                break
    await _scroll(tab, 0 if full_page else opened_at)
    await tab.settle()


async def _scroll(tab: Tab, top: float) -> bool:
    """False if the page draws no frames."""
    with suppress(TimeoutError):
        async with asyncio.timeout(FRAME_SECONDS):
            await tab.evaluate(_SCROLL, top)
            return True
    return False


async def _strip(tab: Tab, layout: Layout, top: int, height: int) -> bytes:
    image = await tab.page.screenshot(
        full_page=True, clip={"x": 0, "y": top, "width": layout.width, "height": height}, animations="disabled"
    )
    return image if layout.width == tab.screen.width else await asyncio.to_thread(_scaled, image, tab.screen.width)


def _scaled(png: bytes, width: int) -> bytes:
    """As a phone shrinks a page that was laid out for a wider screen."""
    from PIL import Image

    with Image.open(io.BytesIO(png)) as image, io.BytesIO() as scaled:
        height = max(1, round(image.height * width / image.width))
        image.resize((width, height), Image.Resampling.LANCZOS).save(scaled, "PNG")
        return scaled.getvalue()
