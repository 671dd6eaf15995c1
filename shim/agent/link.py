"""The line to the master. Connections come and go; the job sees one link, and waits only when it needs an answer."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, Queue, SimpleQueue

from . import wire
from .errors import Error
from .processes import kill_descendants
from .wire import Streams, Variant

# How often a wait looks for a newer connection, or at the master's silence.
RECHECK = 0.1
# Bounds the memory of a stream that arrives faster than it is written.
ANSWERS_AHEAD = 8
# A master whose connection is still open may only be busy, however short its patience.
LEAST_SILENCE = 60

DISCONNECTED = Variant("Disconnected")


def in_background(work: Callable[[], object]) -> None:
    threading.Thread(target=work, daemon=True).start()


@dataclass
class Connection:
    streams: Streams
    # `None` ends the writer.
    outbox: SimpleQueue[bytes | None] = field(default_factory=SimpleQueue)
    answers: Queue[Variant] = field(default_factory=lambda: Queue(ANSWERS_AHEAD))
    written: threading.Event = field(default_factory=threading.Event)
    is_open: bool = True

    def write_all(self) -> None:
        with suppress(OSError):
            while frame := self.outbox.get():
                self.streams.output.write(frame)
                if self.outbox.empty():
                    self.streams.output.flush()
            self.streams.output.flush()
        self.written.set()


class Link:
    def __init__(self, streams: Streams, patience: float) -> None:
        # What wakes the job's own thread.
        self.incoming: SimpleQueue[Variant] = SimpleQueue()
        self.is_stopping = False
        self.is_streaming = False
        self._patience = patience
        # Every frame of progress, for a master that comes back.
        self._history: list[bytes] = []
        self._history_lock = threading.Lock()
        self._question_lock = threading.Lock()
        self._is_abandoned = False
        self.attach(streams, 0)

    def attach(self, streams: Streams, seen: int) -> None:
        """Makes `streams` the connection, and sends the progress after the first `seen` steps."""
        connection = Connection(streams)
        with self._history_lock:
            for frame in self._history[seen:]:
                connection.outbox.put(frame)
            self._connection = connection
            self._heard = time.monotonic()
        in_background(lambda: self._read_all(connection))
        in_background(connection.write_all)

    def _read_all(self, connection: Connection) -> None:
        for message in wire.read_all(connection.streams.input):
            self._heard = time.monotonic()
            match message.kind:
                case "Alive":
                    pass
                case "Stop":
                    self.is_stopping = True
                case "Kill":
                    self.kill()
                case "Stream":
                    self.is_streaming = True
                case "Answer":
                    connection.answers.put(Variant.of(message.body))
                case _:
                    self.incoming.put(message)
        connection.is_open = False
        if connection is self._connection:
            self._heard = time.monotonic()
            self.incoming.put(DISCONNECTED)

    def kill(self) -> None:
        """Takes no lock, since a signal's handler calls it."""
        self.is_stopping = True
        kill_descendants()

    def _is_master_silent(self) -> bool:
        limit = max(self._patience, LEAST_SILENCE) if self._connection.is_open else self._patience
        return time.monotonic() - self._heard > limit

    def next(self) -> Variant:
        """A master that has fallen silent counts as one that has disconnected."""
        while True:
            try:
                return self.incoming.get(timeout=RECHECK * 10)
            except Empty:
                if self._is_master_silent():
                    return DISCONNECTED

    def send(self, message: object) -> None:
        self._connection.outbox.put(wire.encode(message))

    def report(self, frame: bytes) -> None:
        """Sends a frame of progress, now or when a master comes back."""
        with self._history_lock:
            self._history.append(frame)
            self._connection.outbox.put(frame)

    def ask(self, question: Callable[[], object], is_last: Callable[[Variant], bool]) -> Variant:
        """Gives `is_last` the answers until it has enough. If the connection changes, it asks again."""
        with self._question_lock:
            for answer in self._answers(question):
                if answer.kind == "Failed":
                    raise Error(answer.body)
                if is_last(answer):
                    return answer
        raise Error(f"the master is needed, and has been out of reach for {self._patience:.0f} seconds")

    def _answers(self, question: Callable[[], object]) -> Iterator[Variant]:
        asked = None
        while not self._is_abandoned:
            if asked is not self._connection:
                asked = self._connection
                asked.outbox.put(wire.encode({"Ask": question()}))
            try:
                yield asked.answers.get(timeout=RECHECK)
            except Empty:
                self._is_abandoned = self._is_master_silent()

    def close(self) -> None:
        """Waits until what was sent has been written."""
        self._connection.outbox.put(None)
        self._connection.written.wait(LEAST_SILENCE)
