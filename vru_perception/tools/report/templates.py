"""Fills in the pages that need no script."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, **values: Any) -> bytes:
    environment = Environment(
        loader=PackageLoader("vru_perception.tools.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    # A file's name may hold bytes that are not text.
    return environment.get_template(template).render(values).encode(errors="replace")
