"""HTML from Jinja templates, which escape every value."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from cnna.render.tables import Table

if TYPE_CHECKING:
    from jinja2 import Environment


def fill(package: str, template: str, **values: object) -> str:
    """`template` lies in the package's folder `templates`, and may import ours."""
    return _templates(package).get_template(template).render(values)


def notebook(
    table: Table, notes: Iterable[str], plot: bytes | None = None, picture: bytes | None = None
) -> str:
    """What a notebook shows of a value: a table, some sentences, and perhaps a `plot` as PNG or a
    `picture` as JPEG."""
    parts = {"table": table, "notes": notes, "plot": plot, "picture": picture}
    return fill("cnna.render", "notebook.html", **parts)


@cache
def _templates(package: str) -> Environment:
    from base64 import b64encode

    from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("cnna.render")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["base64"] = lambda data: b64encode(data).decode()
    return templates
