"""Frames under a terminal: each way, lines of `MARKER:BASE64`. One with no data ends the input."""

import base64
from typing import BinaryIO

# Keeps a line under the 4096 bytes that a terminal will hold.
CHUNK = 2850


class Decoder:
    def __init__(self, lines: BinaryIO, marker: str) -> None:
        self._lines = lines
        self._prefix = f"{marker}:".encode()
        self._decoded = bytearray()

    def read(self, size: int, /) -> bytes:
        while len(self._decoded) < size:
            data = self._lines.readline().rstrip().partition(self._prefix)[2]
            if not data:
                break
            self._decoded += base64.b64decode(data)
        taken = bytes(self._decoded[:size])
        del self._decoded[:size]
        return taken


class Encoder:
    def __init__(self, lines: BinaryIO, marker: str) -> None:
        self._lines = lines
        self._prefix = f"{marker}:".encode()

    def write(self, data: bytes, /) -> None:
        for start in range(0, len(data), CHUNK):
            self._lines.write(self._prefix + base64.b64encode(data[start : start + CHUNK]) + b"\n")

    def flush(self) -> None:
        self._lines.flush()
