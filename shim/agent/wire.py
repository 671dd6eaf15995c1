"""Frames and messages, as `crates/wire` defines them."""

import struct
import zlib
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypedDict

import msgpack

from .errors import Error

HEADER = struct.Struct(">I")
COMPRESSED = 1 << 31
COMPRESS_FROM = 16 * 1024
LIMIT = 64 << 20
MAX_DEPTH = 100
# Messages wrap users' data in a few levels of their own.
WRAPPING_DEPTH = 28
BIG_INTEGER = 1
PARENT_VARIABLE = "BRINE_PARENT_JOB"


class Reader(Protocol):
    def read(self, size: int, /) -> bytes:
        """Returns less than `size` only at the end."""


class Writer(Protocol):
    def write(self, data: bytes, /) -> object: ...

    def flush(self) -> None: ...


@dataclass
class Streams:
    """Both directions of one connection to a master."""

    input: Reader
    output: Writer


class Variant(NamedTuple):
    """A value of one of Rust's enums."""

    kind: str
    body: Any = None

    @classmethod
    def of(cls, data: str | dict[str, Any]) -> "Variant":
        return cls(data) if isinstance(data, str) else cls(*next(iter(data.items())))


class JobLabel(TypedDict):
    key: str
    function: str
    master_id: str
    master_pid: int


class Whereabouts(TypedDict):
    thin_dir: str | None
    thin_version: str
    hash_file: str


class Setting(TypedDict):
    id: str
    extra_grains: dict[str, Any]
    pillar: dict[str, Any]
    opts: dict[str, Any]
    saltenv: str
    environments: list[str]
    install_paths: Whereabouts


class Return(TypedDict):
    value: Any
    failed: bool


def encode(message: object) -> bytes:
    body: bytes = msgpack.packb(message, use_bin_type=True)
    if len(body) > LIMIT:
        raise Error(f"cannot send the result: a message is larger than the limit of {LIMIT >> 20} MiB")
    if len(body) >= COMPRESS_FROM and len(packed := zlib.compress(body, 1)) < len(body):
        return HEADER.pack(len(packed) | COMPRESSED) + packed
    return HEADER.pack(len(body)) + body


def read_frame(stream: Reader) -> bytes:
    """Raises `EOFError` at the end of the stream."""
    header = read_exactly(stream, HEADER.size)
    return header + read_exactly(stream, HEADER.unpack(header)[0] & ~COMPRESSED)


def decode(frame: bytes) -> Any:
    body = frame[HEADER.size :]
    if HEADER.unpack_from(frame)[0] & COMPRESSED:
        body = zlib.decompress(body)
    return msgpack.unpackb(body, raw=False, strict_map_key=False, object_pairs_hook=_map, ext_hook=_big_integer)


def read_all(stream: Reader) -> Iterable[Variant]:
    """Each message that arrives whole."""
    try:
        while True:
            yield Variant.of(decode(read_frame(stream)))
    except (EOFError, OSError, ValueError, zlib.error):
        return


def read_exactly(stream: Reader, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data


def _map(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    return {tuple(key) if isinstance(key, list) else key: value for key, value in pairs}


def _big_integer(_code: int, digits: bytes) -> int:
    return int(digits)


def plain(value: object, depth: int = 0) -> Any:
    """Whatever a module of Salt's returned, as data that the master can read."""
    if depth > MAX_DEPTH:
        raise Error("cannot send the result: the data nests too deeply")
    match value:
        case None | bool() | float() | bytes():
            return value
        case int() if -(1 << 63) <= value < 1 << 64:
            return int(value)
        case int() if abs(value) < 1 << 127:
            return msgpack.ExtType(BIG_INTEGER, str(value).encode())
        case Mapping():
            return {_key(key): plain(item, depth + 1) for key, item in value.items()}
        case list() | tuple() | Set():
            return [plain(item, depth + 1) for item in value]
    return str(value).encode(errors="replace").decode()


def _key(key: object) -> Any:
    return plain(str(key) if isinstance(key, tuple | Set) else key)
