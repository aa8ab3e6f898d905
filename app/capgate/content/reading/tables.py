import re
from collections.abc import Callable, Iterator

from lxml.html import HtmlElement

_MOST_COLUMNS = 100
_LONGEST_CELL = 1500
_LONGEST_REPEATED = 200


def holds_data(table: HtmlElement) -> bool:
    """Tables also lay out pages and number lines of code. Those are written as their contents."""
    rows = _rows(table)
    if table.get("role") == "presentation" or not 1 < max(map(len, rows), default=0) <= _MOST_COLUMNS:
        return False
    if table.xpath("boolean(.//table | .//h1 | .//h2)"):
        return False
    if any(cell.tag == "th" for cell in rows[0]):
        return True
    if table.xpath("boolean(.//pre[contains(normalize-space(), ' ') and contains(., '\n')])"):
        return False
    return len(rows) > 1 and all(len(cell.text_content()) < _LONGEST_CELL for row in rows for cell in row)


def written(table: HtmlElement, write: Callable[[HtmlElement], str]) -> list[str]:
    """The first row is the header. A short cell that spans rows is repeated, so that each row reads alone."""
    grid: list[list[str]] = []
    hanging: dict[int, tuple[str, int]] = {}  # by column: the text, and the row before which it ends
    for number, cells in enumerate(_rows(table)):
        row = {column: text for column, (text, end) in hanging.items() if number < end}
        column = 0
        for cell in cells:
            while column in row:
                column += 1
            width = max(1, min(_span(cell, "colspan"), _MOST_COLUMNS - column))
            for text in (write(cell).replace("|", r"\|"), *[""] * (width - 1)):
                row[column] = text
                if (height := _span(cell, "rowspan")) > 1:
                    hanging[column] = (text if len(text) <= _LONGEST_REPEATED else "", number + height)
                column += 1
        if filled := [column for column, text in row.items() if text]:
            grid.append([row.get(column, "") for column in range(max(filled) + 1)])
    if not grid:
        return []
    width = max(map(len, grid))
    lines = [grid[0], ["---"] * width, *grid[1:]]
    return ["\n".join(f"| {' | '.join(line + [''] * (width - len(line)))} |" for line in lines)]


def _rows(table: HtmlElement) -> list[list[HtmlElement]]:
    return [cells for row in table.iter("tr", "thead") if (cells := list(_cells(row)))]


def _cells(row: HtmlElement) -> Iterator[HtmlElement]:
    """Old pages wrap a row's cells in a `form` or a `font`."""
    for child in row:
        if child.tag in ("td", "th"):
            yield child
        elif child.tag not in ("tr", "table"):
            yield from _cells(child)


def _span(cell: HtmlElement, name: str) -> int:
    digits = re.match(r"\s*([0-9]{1,4})", cell.get(name, ""))
    return int(digits[1]) if digits else 1
