"""Who may send queries: the holder of a key or, where there are no keys, a program on this machine."""

import base64
import secrets
from ipaddress import ip_address

from fastapi import Request
from fastapi.openapi.models import HTTPBase
from fastapi.security.base import SecurityBase

from emodels_pipeline.server.protocol import Problem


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


class _Access(SecurityBase):
    """FastAPI's `HTTPBasic` would refuse a bad header in its own format, not the protocol's."""

    model = HTTPBase(scheme="basic", description="The API key as the user name, and an empty password.")
    scheme_name = "apiKey"

    async def __call__(self, request: Request) -> None:
        if keys := request.app.state.keys:
            given = _user_name(request.headers.get("Authorization", ""))
            if not any(secrets.compare_digest(given, key.encode()) for key in keys):
                raise Problem("unauthorized", "The API key is missing or wrong. Send it as HTTP Basic's user name.")
        # A web site can point a name of its own at 127.0.0.1, and then its scripts could use this server.
        elif not is_loopback(request.url.hostname or ""):
            raise Problem("unauthorized", "Without --api-key, the server answers only as localhost or 127.0.0.1.")


check_access = _Access()
