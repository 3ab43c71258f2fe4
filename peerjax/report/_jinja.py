"""The template engine of every page. It escapes whatever a template prints."""

import functools

import jinja2

from peerjax.report import wording


@functools.cache
def environment() -> jinja2.Environment:
    found = jinja2.Environment(
        loader=jinja2.PackageLoader("peerjax.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.filters |= {"percent": wording.percent, "count": "{:,}".format, "short": short}
    found.globals["span"] = wording.span
    return found


def short(text: object, length: int = 60) -> str:
    text = str(text)
    return text if len(text) <= length else text[: length - 1] + "…"
