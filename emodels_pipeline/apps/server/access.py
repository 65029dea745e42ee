"""Who may send queries: the holder of a key or, where there are no keys, a program on this machine."""

import base64
import secrets
from ipaddress import ip_address

from fastapi import Request

from emodels_pipeline.apps.server.errors import RequestRefused


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _user_name(authorization: str) -> bytes:
    scheme, _, credentials = authorization.partition(" ")
    try:
        return base64.b64decode(credentials).rpartition(b":")[0] if scheme.lower() == "basic" else b""
    except ValueError:
        return b""


def check_access(request: Request) -> None:
    if keys := request.app.state.keys:
        given = _user_name(request.headers.get("Authorization", ""))
        if not any(secrets.compare_digest(given, key.encode()) for key in keys):
            raise RequestRefused("unauthorized", "The API key is missing or wrong. Send it as HTTP Basic's user name.")
    # A web site can point a name of its own at 127.0.0.1, and then its scripts could use this server.
    elif not is_loopback(request.url.hostname or ""):
        raise RequestRefused("unauthorized", "Without --api-key, the server answers only as localhost or 127.0.0.1.")


def may_relay(request: Request) -> bool:
    """A server with no key may still have a reverse proxy before it, which then tells the client's own address."""
    return bool(request.app.state.keys) or is_loopback(request.client.host if request.client else "")
