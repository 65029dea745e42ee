"""Keeping downloads to the public internet, so that a client cannot read the server's own network through it."""

import errno
import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import aiohttp

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Older releases of Python call most of this range global.
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")


def is_public(address: str) -> bool:
    """Tell whether an IP address is a host's on the internet. One that wraps an IPv4 address is judged by that."""
    try:
        ip = ip_address(address)
    except ValueError:
        return False
    if isinstance(ip, IPv6Address):
        translated = IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
        if wrapped := ip.ipv4_mapped or ip.sixtofour or translated:
            return is_public(str(wrapped))
        return ip in _GLOBAL_UNICAST and ip.is_global
    return ip.is_global and not ip.is_multicast and ip not in _PROTOCOL_ASSIGNMENTS


def _public_socket(address_info: tuple[Any, Any, int, str, tuple[Any, ...]]) -> socket.socket:
    family, kind, protocol, _, (address, *_) = address_info
    if not is_public(address):
        # The number survives where aiohttp merges the errors of a name's several addresses.
        raise OSError(errno.EPERM, "the address is not public")
    return socket.socket(family, kind, protocol)


def public_connector() -> aiohttp.TCPConnector:
    """Return a connector that judges each socket's own address, so neither a redirect nor DNS gets past it."""
    return aiohttp.TCPConnector(limit=0, socket_factory=_public_socket)


def was_refused(error: BaseException | None) -> bool:
    return isinstance(error, aiohttp.ClientConnectorError) and error.errno == errno.EPERM
