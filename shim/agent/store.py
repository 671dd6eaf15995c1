"""The folder in which a host keeps its lock and its job records: one for each machine and effective user."""

import os
import pwd
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .errors import Error

FORMAT = 1


class Store:
    def __init__(self, folder: Path) -> None:
        self.lock_file = folder / "lock"
        self.jobs = folder / "jobs"
        # One folder for each bundle's hash.
        self.caches = folder / "venv"

    @classmethod
    def open(cls) -> "Store":
        refusals = []
        for folder in _candidates():
            try:
                _prepare(folder)
            except OSError as cause:
                refusals.append(f"{folder}: {cause}")
            else:
                return cls(folder)
        raise Error(f"no folder can hold the host lock ({'; '.join(refusals)})")


def _candidates() -> Iterator[Path]:
    if (override := os.environ.get("BRINE_STATE_DIR")) is not None:
        yield Path(override)
        return
    user = os.geteuid()
    if user == 0:
        yield Path("/var/lib/brine")
    with suppress(KeyError):
        yield Path(pwd.getpwuid(user).pw_dir, ".local/state/brine")
    yield Path(f"/var/tmp/.brine-state-{user}")


def _prepare(folder: Path) -> None:
    folder.mkdir(0o700, parents=True, exist_ok=True)
    if not is_private(folder):
        raise OSError("another user owns it or can write to it")
    (folder / "jobs").mkdir(0o700, exist_ok=True)
    if not os.access(folder / "jobs", os.W_OK):
        raise OSError("it cannot be written")


def is_private(folder: Path) -> bool:
    """A link that someone else made would be as bad as a folder that someone else owns."""
    return all(
        found.st_uid == os.geteuid() and not (stat.S_ISDIR(found.st_mode) and found.st_mode & 0o022)
        for found in (folder.lstat(), folder.stat())
    )
