"""Measures a page, and finds what makes it wider than the screen."""

from pydantic import BaseModel, Field, ValidationError

from capgate.capabilities.web.browser.tab import Tab
from capgate.infra.errors import FetchFailed

_MEASURE = """() => {
  const root = document.scrollingElement ?? document.documentElement;
  const width = root.clientWidth || innerWidth;
  const clips = element => getComputedStyle(element).overflowX !== 'visible';
  const label = element => element.localName + (element.id
    ? `#${element.id}` : [...element.classList].slice(0, 2).map(name => `.${name}`).join(''));
  const selector = element => element.id || !element.parentElement || element === document.body
    ? label(element) : `${selector(element.parentElement)} > ${label(element)}`;
  const pastEdge = box => Math.round(Math.max(box.right + scrollX - width, -box.left - scrollX));
  const leftwards = getComputedStyle(document.body ?? root).direction === 'rtl';
  const sticksOut = box => box.width > 0 && (leftwards ? box.left + scrollX < -1 : box.right + scrollX > width + 1);

  // The outermost elements that stick out, or whose own text does. What a box scrolls or clips widens nothing.
  const culprits = [];
  const search = element => {
    if (getComputedStyle(element).position === 'fixed') return;
    const blame = box => culprits.push({selector: selector(element).slice(-150), past: pastEdge(box)});
    const box = element.getBoundingClientRect();
    if (sticksOut(box)) return blame(box);
    if (element !== document.body && clips(element)) return;
    const text = [...element.childNodes].filter(node => node.nodeType === Node.TEXT_NODE).map(node => {
      const range = document.createRange();
      range.selectNode(node);
      return range.getBoundingClientRect();
    }).find(sticksOut);
    if (text) return blame(text);
    for (const child of [...element.children, ...element.shadowRoot?.children ?? []]) search(child);
  };
  const hidden = [document.documentElement, document.body].some(
    element => element && ['hidden', 'clip'].includes(getComputedStyle(element).overflowX));
  const overflows = root.scrollWidth > width + 1 && !hidden;
  if (overflows && document.body) search(document.body);

  // A phone lengthens a page that overflows, to fill the screen when it is zoomed out. That part is empty.
  const lengthened = overflows && document.body && root.scrollHeight <= innerHeight + 1;
  const height = lengthened ? Math.max(root.offsetHeight, document.body.scrollHeight) : root.scrollHeight;

  return {
    width,
    height: Math.max(height, root.clientHeight, 1),
    overflow: overflows ? root.scrollWidth - width : 0,
    culprits: culprits.sort((one, other) => other.past - one.past).slice(0, 5),
    is_html: document.contentType.includes('html'),
  };
}"""


class Culprit(BaseModel):
    selector: str
    past: int


class Layout(BaseModel):
    """In CSS pixels."""

    width: int = Field(gt=0)
    height: int = Field(gt=0)
    overflow: int
    culprits: list[Culprit]
    is_html: bool


async def measure(tab: Tab) -> Layout:
    try:
        return Layout.model_validate(await tab.evaluate(_MEASURE))
    except ValidationError:
        raise FetchFailed("The page's scripts keep it from being measured.") from None


def report(tab: Tab, layout: Layout) -> None:
    if tab.screen.is_phone and layout.is_html and layout.width > tab.screen.width:
        tab.problems.add(
            "no_viewport",
            f"A phone lays the page out {layout.width} px wide and shrinks it. "
            'Put <meta name="viewport" content="width=device-width, initial-scale=1"> in its head.',
        )
    if not layout.overflow:
        return
    scrolls = f"The page is {layout.width + layout.overflow} px wide in {layout.width} px, so it scrolls sideways"
    for culprit in layout.culprits:
        tab.problems.add(
            "overflow",
            f"{scrolls}: {culprit.selector} reaches {culprit.past} px past the edge. "
            "Give it max-width: 100%, or let its content wrap or scroll.",
        )
    if not layout.culprits:
        tab.problems.add("overflow", f"{scrolls}. Look for a wide margin, or a wide ::before or ::after.")
