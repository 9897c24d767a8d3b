"""The templates that a plan's page and the console share."""

import jinja2
import markupsafe

from moorage import errors
from moorage.api import history
from moorage.preview.explain import explanation
from moorage.preview.plan import wording
from moorage.preview.render import explain_text, regions


def environment(*packages: str) -> jinja2.Environment:
    """A page of the console also passes these, to which the macros link and by which they cut lists short.

    url        the address of a binding, a loss or a cluster
    rest       that of the same page, `uncut`
    simulated  the bindings whose state is not the stored one
    """
    made = jinja2.Environment(
        loader=jinja2.ChoiceLoader([jinja2.PackageLoader(each) for each in (*packages, "moorage.preview.render")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=_printable,
    )
    made.globals |= {"url": lambda _of: "", "rest": "", "uncut": False, "simulated": ()}
    made.globals |= {"wording": wording, "text": explain_text, "route": history.route}
    made.globals |= {"condensed": explanation.condensed, "bar": regions.bar, "NEARLY_FULL": regions.NEARLY_FULL}
    made.filters["arrows"] = lambda text: text.replace("->", "→")
    return made


def _printable(value: object) -> object:
    return errors.printable(value) if isinstance(value, str) and not isinstance(value, markupsafe.Markup) else value
