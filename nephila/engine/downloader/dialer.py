"""From a route to a connection that is ready for a request: DNS, TCP, a tunnel and TLS."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from nephila.engine.downloader import tcp
from nephila.engine.downloader.guard import join_host_port, keep_public, require_public_name
from nephila.engine.downloader.proxies import Proxy, open_tunnel
from nephila.engine.downloader.resolver import Resolver
from nephila.engine.downloader.tls import client_context
from nephila.exceptions import DownloadFailedError

if TYPE_CHECKING:
    from ssl import SSLContext

    from nephila.engine.downloader.connection import Connection
    from nephila.http.origin import Address
    from nephila.settings import BaseSettings


class Route(NamedTuple):
    """All that decides how a connection is made. Only requests with equal routes share one.

    So a `public_only` request never gets a connection that was made without the guard's check.
    """

    dialer: Dialer
    secure: bool
    host: str
    port: int
    public_only: bool
    proxy: Proxy | None
    bind: tcp.BindAddress


class Dialer:
    def __init__(self, settings: BaseSettings) -> None:
        self._resolver = Resolver(settings)
        self._verify = settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES")
        self._ca_file = settings.get("DOWNLOAD_CA_FILE")
        if self._ca_file:
            _ = self._tls  # a bad file stops the crawl before it starts

    @cached_property
    def _tls(self) -> SSLContext:
        return client_context(self._verify, self._ca_file)

    async def dial(self, route: Route) -> Connection:
        proxy, target = route.proxy, route.host
        if proxy is None:
            addresses = await self._allowed_addresses(route)
            connection = await self._connect("", route.host, route.port, addresses, route)
        else:
            if proxy.scheme == "socks5":
                allowed = await self._allowed_addresses(route)
                # There is one try, and many proxies have no IPv6.
                target = str(min(allowed, key=lambda address: address.version))
            elif route.public_only:
                require_public_name(route.host, route.port)
            addresses = await self._resolver.resolve(proxy.host)
            connection = await self._connect("the proxy ", proxy.host, proxy.port, addresses, route)
        try:
            if proxy is not None and proxy.scheme == "https":
                await connection.start_tls(self._tls, proxy.host)
            if proxy is not None and (proxy.is_socks or route.secure):
                await open_tunnel(connection, proxy, target, route.port)
            if route.secure:
                await connection.start_tls(self._tls, route.host)
            if not connection.is_open:
                raise DownloadFailedError("the server closed the connection at once")
        except BaseException:
            connection.close()
            raise
        connection.route = route
        return connection

    async def _allowed_addresses(self, route: Route) -> Sequence[Address]:
        addresses = await self._resolver.resolve(route.host)
        return keep_public(route.host, route.port, addresses) if route.public_only else addresses

    async def _connect(
        self, role: str, host: str, port: int, addresses: Sequence[Address], route: Route
    ) -> Connection:
        name = role + join_host_port(host, port)
        connection = await tcp.connect(name, addresses, port, route.bind)
        self._resolver.cache.prefer(host, connection.address)
        return connection
