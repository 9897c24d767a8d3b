"""Checks the address of an API server, and finds the proxy that leads to it. `source` names a setting in errors."""

import ipaddress
import urllib.request

from yarl import URL

from moorage.kube.errors import CredentialsError


def server_url(text: str, source: str, *, tls: bool) -> str:
    if not text:
        raise CredentialsError(f"{source} is not set")
    try:
        url = URL(text if "://" in text else f"{'https' if tls else 'http'}://{text}")
        if url.scheme in ("http", "https") and url.host and url.port and not (url.query or url.fragment or url.user):
            return str(url).rstrip("/")
    except ValueError:
        pass
    raise CredentialsError(f"{source} must look like https://host:port, optionally with a path")


def proxy_url(text: str, source: str) -> str:
    try:
        if not text or ((url := URL(text)).scheme in ("http", "https") and url.host and url.port):
            return text
    except ValueError:
        pass
    raise CredentialsError(f"{source} must be an http:// or https:// URL (SOCKS is not supported)")


def proxy_from_environment(server: str) -> str:
    """HTTPS_PROXY and NO_PROXY as Go reads them: never for loopback, and NO_PROXY may list address ranges."""
    url, proxies = URL(server), urllib.request.getproxies_environment()
    proxy, host = proxies.get(url.scheme), url.host or ""
    if not proxy:
        return ""
    for exempt in ["localhost", "127.0.0.0/8", "::1", *proxies.get("no", "").lower().split(",")]:
        if _covers(exempt.strip().removesuffix(f":{url.port}"), host):
            return ""
    return proxy_url(proxy if "://" in proxy else f"http://{proxy}", f"{url.scheme.upper()}_PROXY")


def _covers(pattern: str, host: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(pattern.strip("[]"), strict=False)
    except ValueError:
        return pattern in ("*", host) or (bool(pattern) and host.endswith("." + pattern.lstrip("*.")))
