"""A job's record on the host: a line of JSON, then the frames of its progress.

That the file exists keeps the job from starting twice. Whoever runs the job holds a flock on it.
"""

import fcntl
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, TypedDict

from . import wire
from .lock import try_flock
from .store import FORMAT, Store

KEEP = 24 * 60 * 60
PRUNE_EVERY = 60 * 60


class Heading(TypedDict):
    format: int
    job: wire.JobLabel
    pid: int


class Record:
    def __init__(self, file: BinaryIO, heading_line: bytes) -> None:
        self._file = file
        self._heading_length = len(heading_line)
        # A record may end early, but must have no gap.
        self._is_intact = True
        self.heading: Heading = json.loads(heading_line)

    @classmethod
    def create(cls, store: Store, job: wire.JobLabel) -> "Record | None":
        """`None` if the job has been started before."""
        line = json.dumps(Heading(format=FORMAT, job=job, pid=os.getpid())).encode() + b"\n"
        # Made aside, so that nobody sees a record that is unlocked or has no heading.
        aside = store.jobs / f".{job['key']}.{os.getpid()}"
        descriptor = os.open(aside, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_EXCL, 0o600)
        record = cls(os.fdopen(descriptor, "ab", buffering=0), line)
        record.append(line)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            os.link(aside, store.jobs / job["key"])
        except FileExistsError:
            return None
        finally:
            aside.unlink()
        return record

    @classmethod
    def open(cls, path: Path) -> "Record":
        file = path.open("r+b")
        return cls(file, file.readline())

    @classmethod
    def live(cls, store: Store) -> Iterator["Record"]:
        """The records of the jobs that are running."""
        for path in store.jobs.glob("[!.]*"):
            with suppress(OSError, ValueError):
                if (record := cls.open(path)).is_live():
                    yield record

    def is_live(self) -> bool:
        if not try_flock(self._file.fileno(), fcntl.LOCK_SH):
            return True
        fcntl.flock(self._file, fcntl.LOCK_UN)
        return False

    def append(self, frame: bytes) -> None:
        try:
            self._is_intact = self._is_intact and self._file.write(frame) == len(frame)
        except OSError:
            self._is_intact = False

    def progress(self) -> Iterable[wire.Variant]:
        self._file.seek(self._heading_length)
        return wire.read_all(self._file)

    def forget_progress(self) -> None:
        self._file.truncate(self._heading_length)


def age(path: Path) -> float:
    return time.time() - path.lstat().st_mtime


def prune(store: Store) -> None:
    """Removes what finished jobs left more than a day ago."""
    stamp = store.jobs / ".pruned"
    if stamp.exists() and age(stamp) < PRUNE_EVERY:
        return
    stamp.touch()
    running = {record.heading["job"]["key"] for record in Record.live(store)}
    for path in store.jobs.iterdir():
        with suppress(FileNotFoundError):
            if age(path) > KEEP and path.name.removesuffix(".sock") not in running:
                path.unlink()
