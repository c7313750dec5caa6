"""The pieces of HTML that a report is made of. Users' text is always escaped."""

import base64
import io
import re
from collections.abc import Iterable, Mapping
from html import escape
from importlib.resources import files

from PIL import Image


def document(title: str, parts: Iterable[str], layout: str = "") -> str:
    """A whole page, which needs no other file. `layout` is a class in style.css."""
    style = (files(__package__) / "style.css").read_text()
    head = (
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>'
        f'<meta name="viewport" content="width=device-width"><style>{style}</style>'
        f'<body class="{layout}">'
    )
    return "\n".join([head, *parts])


def section(title: str, meaning: str, body: str) -> str:
    return f"<section><h2>{title}</h2><p>{prose(meaning)}</p>{body}</section>"


def grid(figures: Iterable[str], size: str = "") -> str:
    return f'<div class="grid {size}">{"".join(figures)}</div>'


def prose(text: str) -> str:
    """A line must not break inside a flag."""
    return re.sub(r"--[a-z-]+", r"<code>\g<0></code>", escape(text))


def bullets(lines: Iterable[str]) -> str:
    return "<ul>" + "".join(f"<li>{prose(line)}</li>" for line in lines) + "</ul>"


def _text(value: object) -> str:
    return escape(f"{value:.7g}" if isinstance(value, float) else str(value))


def definitions(values: Mapping[str, object]) -> str:
    terms = (f"<div><dt>{_text(k)}</dt><dd>{_text(v)}</dd></div>" for k, v in values.items())
    return f"<dl>{''.join(terms)}</dl>"


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>"

    lines = line("th", header) + "".join(line("td", row) for row in rows)
    return f"<table>{lines}</table>"


def photograph(picture: Image.Image, description: str) -> str:
    """Held in the page itself."""
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=90, subsampling=0)
    data = base64.b64encode(file.getvalue()).decode()
    return f'<img class="photo" alt="{escape(description)}" src="data:image/jpeg;base64,{data}">'
