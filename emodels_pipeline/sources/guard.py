"""Keeping downloads to the public internet, so that a client cannot read the server's own network through it."""

import socket
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

# A number that neither the system nor OpenSSL uses. It survives where the errors of a name's addresses are merged.
REFUSED = 4510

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


def public_socket(address_info: tuple[Any, Any, int, str, tuple[Any, ...]]) -> socket.socket:
    """Make the socket for one address. Each is judged on its own, so neither a redirect nor DNS gets past this."""
    family, kind, protocol, _, (address, *_) = address_info
    if not is_public(address):
        raise OSError(REFUSED, "the address is not public")
    return socket.socket(family, kind, protocol)
