"""Who may read the console: whoever has opened the URL that it printed. Every user of a machine can reach loopback."""

import re
import secrets

from aiohttp import web

_PARAMETER = "token"
_REFUSAL = """\
This browser may not read the console yet.

Open the address with ?token= that `moorage console` printed in its terminal, and then this one again.
The token is new each time the console starts.
"""


class Access:
    def __init__(self) -> None:
        self._token = secrets.token_hex(24)

    @property
    def query(self) -> str:
        """Added to any address, it lets a browser in."""
        return f"?{_PARAMETER}={self._token}"

    def intercept(self, request: web.Request) -> web.Response | None:
        """A refusal, or a redirect that trades the token for a cookie. None if the request may go on."""
        cookie = _cookie_name(request)
        if not (self._is_token(request.cookies.get(cookie, "")) or self._is_token(request.query.get(_PARAMETER, ""))):
            return web.Response(status=403, text=_REFUSAL)
        if _PARAMETER not in request.query:
            return None
        response = web.Response(status=303, headers={"Location": _without_token(request)})
        # With Strict, a link that is clicked on another site, such as a chat, would come without the cookie.
        response.set_cookie(cookie, self._token, httponly=True, samesite="Lax")
        return response

    def _is_token(self, given: str) -> bool:
        return given.isascii() and secrets.compare_digest(given, self._token)


def _cookie_name(request: web.Request) -> str:
    """All ports of a host share their cookies. The port is the one that the browser sees, which a tunnel may change."""
    port = re.search(r":([0-9]+)$", request.host)
    return f"moorage-console-{port[1] if port else 80}"


def _without_token(request: web.Request) -> str:
    address = request.rel_url.with_query([each for each in request.query.items() if each[0] != _PARAMETER])
    # A browser reads //name and /\name as another host.
    return "/" + address.raw_path_qs.lstrip("/\\")
