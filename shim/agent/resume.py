"""Rejoining a job. While it runs, a socket beside its record leads to it; afterwards the record speaks."""

import os
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice

from . import boot, wire
from .link import Link, in_background
from .record import Record
from .store import Store
from .wire import Streams, Variant

# A visitor first says how much progress it has seen.
SEEN = struct.Struct("N")
# A socket's address holds 108 bytes.
LONGEST_ADDRESS = 100
# A job opens its socket just after it creates its record.
SOCKET_RETRY = 0.02


def _address(store: Store, key: str) -> str:
    path = str(store.jobs / f"{key}.sock")
    if len(os.fsencode(path)) <= LONGEST_ADDRESS:
        return path
    return f"/proc/self/fd/{os.open(store.jobs, os.O_RDONLY)}/{key}.sock"


def _remove_socket(store: Store, key: str) -> None:
    (store.jobs / f"{key}.sock").unlink(missing_ok=True)


@contextmanager
def door(store: Store, key: str, link: Link) -> Iterator[None]:
    """Attaches to `link` each master that comes back."""
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(_address(store, key))
    listener.listen()

    def admit() -> None:
        while True:
            visitor, _ = listener.accept()
            streams = Streams(visitor.makefile("rb"), visitor.makefile("wb"))
            with suppress(EOFError, OSError):
                link.attach(streams, *SEEN.unpack(wire.read_exactly(streams.input, SEEN.size)))

    in_background(admit)
    try:
        yield
    finally:
        _remove_socket(store, key)


def serve(key: str, seen: int, streams: Streams) -> None:
    store = Store.open()
    try:
        record = Record.open(store.jobs / key)
    except FileNotFoundError:
        return _send(streams, {"Missing": {"boot": boot.identity()}})
    address = _address(store, key)
    while record.is_live():
        with socket.socket(socket.AF_UNIX) as job:
            if job.connect_ex(address) == 0:
                return _relay(job, seen, streams)
        time.sleep(SOCKET_RETRY)
    # A job that was killed leaves its socket.
    _remove_socket(store, key)
    return _replay(record, seen, streams)


def _relay(job: socket.socket, seen: int, streams: Streams) -> None:
    def inward() -> None:
        with suppress(EOFError, OSError):
            while True:
                job.sendall(wire.read_frame(streams.input))
        with suppress(OSError):
            job.shutdown(socket.SHUT_RDWR)

    job.sendall(SEEN.pack(seen))
    in_background(inward)
    while data := job.recv(64 * 1024):
        streams.output.write(data)
        streams.output.flush()


def _replay(record: Record, seen: int, streams: Streams) -> None:
    has_ended = False
    for message in islice(record.progress(), seen, None):
        has_ended = Variant.of(message.body).kind == "Done"
        _send(streams, {message.kind: wire.plain(message.body, -wire.WRAPPING_DEPTH)})
    if not has_ended:
        _send(streams, {"Died": {"boot": boot.identity()}})
    if any(message.kind == "Collected" for message in wire.read_all(streams.input)):
        record.forget_progress()


def _send(streams: Streams, message: object) -> None:
    streams.output.write(wire.encode(message))
    streams.output.flush()
