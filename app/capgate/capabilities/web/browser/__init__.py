"""A headless Chromium that has no network of its own.

`chromium` starts one that can reach nothing, `relay` makes each of its requests for it, through the guard, and `tab`
loads a page in it. Playwright is optional, so it is imported only where it is used.
"""

from capgate.capabilities.web.browser.chromium import lacks
from capgate.capabilities.web.browser.rendering import rendered_html

__all__ = ["lacks", "rendered_html"]
