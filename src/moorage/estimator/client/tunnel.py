"""TLS without verification, which grpcio cannot do.

gRPC speaks plain HTTP/2 to a Unix socket that only this user can open, and this relay carries the bytes on over a TLS
connection of Python's own. Trusting whatever certificate the server first shows would be less code, but gRPC would
still refuse it when it has expired or names no host.
"""

import asyncio
import contextlib
import ssl
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from moorage.estimator.client.addresses import Address

_CHUNK = 65536


@contextlib.asynccontextmanager
async def tunnel(address: Address, context: ssl.SSLContext) -> AsyncIterator[str]:
    """Yields the gRPC target that leads to `address`."""
    relays: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relay = asyncio.create_task(_relay(reader, writer, address, context))
        relays.add(relay)
        relay.add_done_callback(relays.discard)
        relay.add_done_callback(lambda _: writer.close())

    with tempfile.TemporaryDirectory(prefix="moorage-") as private:
        path = Path(private) / "socket"
        server = await asyncio.start_unix_server(accept, path)
        try:
            yield f"unix:{path}"
        finally:
            server.close()
            for relay in relays:
                relay.cancel()
            await asyncio.gather(*relays, return_exceptions=True)


async def _relay(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, address: Address, context: ssl.SSLContext
) -> None:
    try:
        far_reader, far_writer = await asyncio.open_connection(*address, ssl=context)
    except OSError:
        return  # gRPC sees its socket close, and the dialler finds out why.
    directions = [asyncio.create_task(_copy(reader, far_writer)), asyncio.create_task(_copy(far_reader, writer))]
    try:
        await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for direction in directions:
            direction.cancel()
        far_writer.transport.abort()


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError):
        while (data := await source.read(_CHUNK)) and not sink.is_closing():
            sink.write(data)
            await sink.drain()
