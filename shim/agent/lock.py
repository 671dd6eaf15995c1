"""The host lock: a flock, held from the greeting to the job's end. The file says who holds it."""

import fcntl
import json
import os
from contextlib import suppress

from .store import FORMAT, Store
from .wire import JobLabel


def try_flock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class HostLock:
    """Its file closes on `exec`, so a daemon that a state starts does not keep the lock."""

    def __init__(self, store: Store) -> None:
        self._file = os.open(store.lock_file, os.O_RDWR | os.O_CREAT, 0o600)

    def try_take(self) -> bool:
        return try_flock(self._file, fcntl.LOCK_EX)

    def wait(self) -> None:
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def holder(self) -> JobLabel | None:
        try:
            job: JobLabel = json.loads(os.pread(self._file, 4096, 0).partition(b"\n")[0])["job"]
        except (ValueError, KeyError, TypeError):
            return None
        return job

    def sign(self, job: JobLabel) -> None:
        """The note is a courtesy: a full disk must not keep out the job that would clean it."""
        line = json.dumps({"format": FORMAT, "job": job}).encode() + b"\n"
        with suppress(OSError):
            os.pwrite(self._file, line, 0)
            os.ftruncate(self._file, len(line))

    def release(self) -> None:
        # A forked child shares the descriptor, so closing alone might not release it.
        fcntl.flock(self._file, fcntl.LOCK_UN)
