"""The URL of each view."""

from urllib.parse import quote, urlencode

from moorage.api.binding import Key

NO_NAMESPACE = "-"


def of(thing: Key | str) -> str:
    """Of a binding or a cluster."""
    if isinstance(thing, Key):
        return f"/workloads/{quote(thing.namespace or NO_NAMESPACE, safe='')}/{quote(thing.name, safe='')}"
    return f"/clusters/{quote(thing, safe='')}"


def with_query(path: str, **query: object) -> str:
    given = urlencode({key: value for key, value in query.items() if value})
    return f"{path}?{given}" if given else path
