"""Keeping downloads to the public internet, so that a client cannot read the server's own network through it."""

import asyncio
import socket
from contextlib import closing, suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any, Self

from aiohappyeyeballs import start_connection

# A number that neither the system nor OpenSSL uses. It survives where the errors of a name's addresses are merged.
REFUSED = 4510

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Older releases of Python call most of this range global.
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")

_NO_AUTHENTICATION = b"\x05\x00"
_CONNECT = 1
_NAME = 3
_ADDRESS_BYTES = {1: 4, 4: 16}
_GRANTED, _REFUSED = (bytes([5, code, 0, 1]) + bytes(6) for code in (0, 2))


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


class GuardProxy:
    """A SOCKS5 proxy on loopback, inside `async with`. `failures` says why a host could not be reached.

    Watching a browser's requests would miss its redirects, WebSockets and workers. All of them need a connection.
    """

    def __init__(self) -> None:
        self.failures: dict[str, OSError] = {}
        self._relays: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0)
        self.url = f"socks5://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        for relay in self._relays:
            relay.cancel()
        await asyncio.gather(*self._relays, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relay = asyncio.create_task(self._relay(reader, writer))
        self._relays.add(relay)
        relay.add_done_callback(self._relays.discard)

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, ValueError, LookupError):
            host, port = await _destination(reader, writer)
            try:
                addresses = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
                connection = await start_connection(addresses, happy_eyeballs_delay=0.25, socket_factory=public_socket)
            except OSError as error:
                self.failures[host] = error
                writer.write(_REFUSED)
                return
            site_reader, site_writer = await asyncio.open_connection(sock=connection)
            writer.write(_GRANTED)
            await asyncio.gather(_copy(reader, site_writer), _copy(site_reader, writer))


async def _destination(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> tuple[str, int]:
    _, method_count = await reader.readexactly(2)
    await reader.readexactly(method_count)
    writer.write(_NO_AUTHENTICATION)
    _, command, _, kind = await reader.readexactly(4)
    if command != _CONNECT:
        raise ValueError("only connections are relayed")
    if kind == _NAME:
        (length,) = await reader.readexactly(1)
        host = (await reader.readexactly(length)).decode("ascii")
    else:
        host = str(ip_address(await reader.readexactly(_ADDRESS_BYTES[kind])))
    return host, int.from_bytes(await reader.readexactly(2))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while chunk := await reader.read(2**16):
            writer.write(chunk)
            await writer.drain()
