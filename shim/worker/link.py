"""The worker's line to brine. `crates/python/src/protocol.rs` defines the messages."""

import os
import struct
import threading
from typing import IO, Any, Callable, Dict, Tuple

from . import codec
from .errors import Error, failure

HEADER = struct.Struct(">I")
LIMIT = 256 << 20


class Link:
    def __init__(self, frames: IO[bytes]) -> None:
        self._frames = frames
        self._pid = os.getpid()
        self._writing = threading.Lock()
        # A module's threads take turns to ask.
        self._asking = threading.RLock()
        self.handlers: Dict[str, Callable[[Any], None]] = {}

    def send(self, kind: str, body: object) -> None:
        if os.getpid() != self._pid:
            # A module has forked, and its child has run off the end of the call.
            os._exit(0)
        data = codec.encode({kind: body})
        if len(data) > LIMIT:
            raise Error(f"the data is larger than the limit of {LIMIT >> 20} MiB")
        rest = memoryview(HEADER.pack(len(data)) + data)
        with self._writing:
            while rest:
                rest = rest[os.write(self._frames.fileno(), rest) :]

    def ask(self, kind: str, body: object = None) -> Any:
        """Asks brine a question, and serves the requests that brine makes while it works out the answer."""
        if os.getpid() != self._pid:
            raise Error("a process that a module has forked cannot call brine's functions")
        with self._asking:
            self.send("Ask", {kind: body})
            answer = self.serve()
        if "Err" in answer:
            raise failure(answer["Err"])
        return answer["Ok"]

    def serve(self) -> Dict[str, Any]:
        """Handles messages until one is an answer. The process ends when brine leaves."""
        while True:
            kind, body = self._receive()
            if kind == "Answer":
                return dict(body)
            self.handlers[kind](body)

    def _receive(self) -> Tuple[str, Any]:
        header = self._frames.read(HEADER.size)
        if len(header) < HEADER.size:
            # No thread that a module has started may keep the process.
            os._exit(0)
        [(kind, body)] = codec.decode(self._frames.read(HEADER.unpack(header)[0])).items()
        return kind, body
