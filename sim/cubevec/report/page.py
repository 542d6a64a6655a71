"""One self-contained HTML page, which works offline. Whatever it is given stays text in it."""

import base64
import json
from functools import cache
from typing import Any
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from cubevec.report.document import Document, Plot, Prose, Viewer
from cubevec.report.files import PAGE

_MOST_TABLE_ROWS = 2000
_VIEWER_SCRIPTS = ("timeline.js", "viewer.js", "viewer_input.js")


def html_page(document: Document, plot_format: str = "png") -> str:
    """A whole page: the verdict first, then the sections. Long tables are cut, and say so."""
    has_viewer = any(isinstance(part, Viewer) for section in document.sections for part in section.parts)
    scripts = ["page.js", *(_VIEWER_SCRIPTS if has_viewer else ())]
    return _render("page.html", document, plot_format=plot_format, top_level=1, scripts=scripts)


def html_fragment(document: Document) -> str:
    """The same without scripts and with smaller headings, for a notebook's `_repr_html_`."""
    return _render("fragment.html", document, plot_format="png", top_level=3)


def _render(template: str, document: Document, **values: Any) -> str:
    text = _environment().get_template(template).render(document._asdict(), **values)
    return text.encode(errors="replace").decode()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cubevec.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals.update(most_rows=_MOST_TABLE_ROWS, page_file=PAGE)
    environment.filters.update(
        kind=lambda part: type(part).__name__,
        formatted=_formatted,
        image_url=_image_url,
        relative_url=quote,
        script_json=_script_json,
    )
    return environment


def _formatted(text: str) -> Markup:
    if not isinstance(text, Prose):
        return Markup("<p>{}</p>").format(text)
    from cubevec.report.prose import prose_html

    return Markup('<div class="prose">{}</div>').format(Markup(prose_html(text)))


def _image_url(plot: Plot, plot_format: str) -> str:
    media_type = "image/png" if plot_format == "png" else "image/svg+xml"
    return f"data:{media_type};base64,{base64.b64encode(plot.image(plot_format)).decode()}"


def _script_json(data: Any) -> Markup:
    """Without a `<`, nothing can end the script element early."""
    return Markup(json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"))
