"""The URL of each view."""

from urllib.parse import quote, urlencode

from moorage.api.binding import Key
from moorage.preview.render.table import Lost, Named

NO_NAMESPACE = "-"
UNCUT = "all"
"""With this in its query, a page cuts no list short."""


def of(thing: Named) -> str:
    if isinstance(thing, Lost):
        return with_query("/what-if", fail=thing.name)
    if isinstance(thing, Key):
        return f"/workloads/{quote(thing.namespace or NO_NAMESPACE, safe='')}/{quote(thing.name, safe='')}"
    return f"/clusters/{quote(thing, safe='')}"


def with_query(path: str, /, **query: object) -> str:
    given = urlencode({key: value for key, value in query.items() if value})
    return f"{path}?{given}" if given else path
