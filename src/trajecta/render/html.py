"""report.html: one self-contained page, from the answer down to the evidence."""

import base64
from pathlib import Path

import jinja2

from trajecta.publish.published import Published
from trajecta.render.grids import grids

_MOST_EMBEDDED_BYTES = 3_300_000  # Base64 adds a third, and the page must stay under 5 MB.
_MOST_ROWS = 150


def write_report(published: Published, folder: Path) -> None:
    from trajecta.render.figures.drawing import save_figures

    save_figures(published, folder / "figures")
    images = {}
    room = _MOST_EMBEDDED_BYTES
    for name in published.figures:
        image = (folder / "figures" / f"{name}.png").read_bytes()
        room -= len(image)
        if room > 0:
            images[name] = base64.b64encode(image).decode()
    page = _template("report.html").render(published=published, images=images)
    (folder / "report.html").write_text(page, encoding="utf-8")


def notebook_html(published: Published) -> str:
    return _template("overview.html").render(published=published)


def _template(name: str) -> jinja2.Template:
    loader = jinja2.PackageLoader("trajecta.render")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template(name, globals={"grids": grids, "most_rows": _MOST_ROWS})
