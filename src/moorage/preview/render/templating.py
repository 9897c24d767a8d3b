"""The templates that a plan's page and the console share."""

from collections.abc import Callable

import jinja2
import markupsafe

from moorage import errors
from moorage.api import history
from moorage.api.binding import Key
from moorage.preview.explain import explanation
from moorage.preview.plan import wording
from moorage.preview.render import explain_text, regions

Url = Callable[[Key | str], str]
"""Of a binding or a cluster; empty if it has none."""


def environment(*packages: str, url: Url = lambda _of: "") -> jinja2.Environment:
    made = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(each) for each in (*packages, "moorage.preview.render")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=_printable,
    )
    made.globals |= {"url": url, "wording": wording, "text": explain_text, "route": history.route}
    made.globals |= {"condensed": explanation.condensed, "bar": regions.bar}
    made.filters["arrows"] = lambda text: text.replace("->", "→")
    return made


def _printable(value: object) -> object:
    return errors.printable(value) if isinstance(value, str) and not isinstance(value, markupsafe.Markup) else value
