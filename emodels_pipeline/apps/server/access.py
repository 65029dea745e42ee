"""Who may send queries: the holder of a key or, where there are no keys, a program on this machine."""

import base64
import secrets
from contextlib import suppress
from ipaddress import ip_address

from fastapi import Request

from emodels_pipeline.apps.server.errors import QueryError


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_access(request: Request) -> None:
    if keys := request.app.state.keys:
        scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
        with suppress(ValueError):
            user = base64.b64decode(credentials).rpartition(b":")[0]
            if scheme.lower() == "basic" and any(secrets.compare_digest(user, key.encode()) for key in keys):
                return
        raise QueryError("unauthorized", "The API key is missing or wrong. Send it as HTTP Basic's user name.")
    # A web site can point a name of its own at 127.0.0.1, and then its scripts could use this server.
    if not is_loopback(request.url.hostname or ""):
        raise QueryError("unauthorized", "Without --api-key, the server answers only as localhost or 127.0.0.1.")
