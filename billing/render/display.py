"""Small tables as text, HTML or a frame. Columns of figures are aligned to the right."""

import re
from collections.abc import Iterable, Sequence

from billing.render.text import printable as printable
from billing.render.text import text_width as _width

_FIGURE = re.compile(r"[-+−]?(\$|[A-Z]{3} )?[\d,.]+%?( .*)?|[-–]?")


def figure_columns(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[bool]:
    """For each column, whether it holds nothing but numbers and amounts."""
    return [all(_FIGURE.fullmatch(row[column]) for row in rows) for column in range(len(header))]


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    header = [*map(printable, header)]
    body = [[*map(printable, row)] for row in rows]
    widths = [max(map(_width, column)) for column in zip(header, *body, strict=True)]
    layout = list(zip(widths, figure_columns(header, body), strict=True))
    return "\n".join(
        "  ".join(
            (cell.rjust if right else cell.ljust)(width - _width(cell) + len(cell))
            for cell, (width, right) in zip(row, layout, strict=True)
        ).rstrip()
        for row in [header, *body]
    )


def html_text(text: str) -> str:
    """Escape text for a notebook, where a pair of bare dollar signs would be typeset as a formula."""
    from html import escape

    return re.sub("`([^`]+)`", r"<code>\1</code>", escape(text)).replace("$", "<span>$</span>")


def html_table(header: Sequence[str], rows: Iterable[Sequence[object]], caption: str = "") -> str:
    body = [[str(cell) for cell in row] for row in rows]
    sides = ["right" if right else "left" for right in figure_columns(header, body)]

    def line(tag: str, cells: Sequence[str]) -> str:
        inner = (
            f'<{tag} style="text-align:{side}">{html_text(cell)}</{tag}>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f"<tr>{''.join(inner)}</tr>"

    title = f"<p><strong>{html_text(caption)}</strong></p>" if caption else ""
    lines = "".join(line("td", row) for row in body)
    return f"{title}<table><thead>{line('th', header)}</thead><tbody>{lines}</tbody></table>"


def html_notes(notes: Iterable[str]) -> str:
    items = "".join(f"<li>{html_text(note)}</li>" for note in notes)
    return f"<ul>{items}</ul>" if items else ""
