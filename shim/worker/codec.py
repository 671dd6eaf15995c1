"""As much of MessagePack as brine's values need. A host's Python may have no library for it."""

import struct
from collections.abc import Mapping, MappingView, Sequence, Set
from typing import Any, List

from .errors import Error

# brine's limit for data, and a few levels for the message around it.
MAX_DEPTH = 110
# Integers beyond 64 bits travel as this extension type, in decimal.
BIG_INTEGER = 1

CONSTANTS = {0xC0: None, 0xC2: False, 0xC3: True}
NUMBERS = dict(zip(range(0xCA, 0xD4), (struct.Struct(">" + code) for code in "fdBHIQbhiq")))
# For each first byte, the kind of value and the width of its length.
SIZED = {
    first + index: (kind, width)
    for first, kind, widths in [
        (0xC4, "bytes", (1, 2, 4)),
        (0xC7, "extension", (1, 2, 4)),
        (0xD9, "text", (1, 2, 4)),
        (0xDC, "list", (2, 4)),
        (0xDE, "map", (2, 4)),
    ]
    for index, width in enumerate(widths)
}


def encode(value: object) -> bytes:
    """Encodes whatever a module returned. What is not plain data becomes its text."""
    pieces: List[bytes] = []
    _encode(value, pieces, 0)
    return b"".join(pieces)


def _encode(value: object, out: List[bytes], depth: int) -> None:
    if depth > MAX_DEPTH:
        raise Error("the data nests too deeply")
    if value is None or isinstance(value, bool):
        out.append({None: b"\xc0", False: b"\xc2", True: b"\xc3"}[value])
    elif isinstance(value, int) and abs(value) < 1 << 63:
        out.append(struct.pack(">Bq", 0xD3, value))
    elif isinstance(value, int) and abs(value) < 1 << 127:
        digits = b"%d" % value
        out += [struct.pack(">BBb", 0xC7, len(digits), BIG_INTEGER), digits]
    elif isinstance(value, float):
        out.append(struct.pack(">Bd", 0xCB, value))
    elif isinstance(value, (bytes, bytearray)):
        out += [struct.pack(">BI", 0xC6, len(value)), bytes(value)]
    elif isinstance(value, Mapping):
        pairs = list(value.items())
        out.append(struct.pack(">BI", 0xDF, len(pairs)))
        for key, item in pairs:
            _encode(key, out, depth + 1)
            _encode(item, out, depth + 1)
    elif isinstance(value, (Sequence, Set, MappingView)) and not isinstance(value, str):
        items = list(value)  # type: ignore[arg-type]
        out.append(struct.pack(">BI", 0xDD, len(items)))
        for item in items:
            _encode(item, out, depth + 1)
    else:
        text = (value if isinstance(value, str) else str(value)).encode(errors="replace")
        out += [struct.pack(">BI", 0xDB, len(text)), text]


def decode(data: bytes) -> Any:
    return _Reader(data).value()


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def _take(self, size: int) -> bytes:
        self._position += size
        return self._data[self._position - size : self._position]

    def value(self) -> Any:
        first = self._take(1)[0]
        if first < 0x80 or first >= 0xE0:
            return first if first < 0x80 else first - 0x100
        if first < 0xA0:
            return self._sized("map" if first < 0x90 else "list", first & 0x0F)
        if first < 0xC0:
            return self._sized("text", first & 0x1F)
        if first in CONSTANTS:
            return CONSTANTS[first]
        if first in NUMBERS:
            return NUMBERS[first].unpack(self._take(NUMBERS[first].size))[0]
        if first in SIZED:
            kind, width = SIZED[first]
            return self._sized(kind, int.from_bytes(self._take(width), "big"))
        return self._sized("extension", 1 << (first - 0xD4))

    def _sized(self, kind: str, size: int) -> Any:
        if kind == "text":
            return self._take(size).decode()
        if kind == "map":
            # Before Python 3.8, a dict comprehension would read each value before its key.
            return dict((_hashable(self.value()), self.value()) for _ in range(size))  # noqa: C402
        if kind == "list":
            return [self.value() for _ in range(size)]
        return self._take(size) if kind == "bytes" else int(self._take(1 + size)[1:])


def _hashable(key: object) -> object:
    if isinstance(key, list):
        return tuple(map(_hashable, key))
    return str(key) if isinstance(key, dict) else key
