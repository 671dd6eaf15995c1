"""The Salt Bundle that this process runs from, and what is cached for it."""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .store import FORMAT, Store


def read_hash(hash_file: Path) -> bytes | None:
    try:
        return hash_file.read_bytes().strip()
    except OSError:
        return None


def cache_name(bundle_hash: bytes) -> str:
    """The file's content is not trusted to be a file name."""
    return hashlib.sha256(bundle_hash).hexdigest()[:32]


def mark_in_use(folder: Path) -> None:
    """A shared flock, held until this process ends, tells a clean-up that `folder` is in use."""
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)


class Bundle:
    def __init__(self, hash_file: Path, leaves_no_cache: bool) -> None:
        self._hash_file = hash_file
        self._leaves_no_cache = leaves_no_cache
        mark_in_use(hash_file.parent)
        self._hash = hash_file.read_bytes().strip()
        if not self._hash:
            raise ValueError(f"{hash_file} is empty")

    def is_superseded(self) -> bool:
        return read_hash(self._hash_file) != self._hash

    @contextmanager
    def cache(self) -> Iterator[Path]:
        """A bundle with another hash gets another."""
        folder = Store.open().caches / cache_name(self._hash)
        folder.parent.mkdir(0o700, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
        mark_in_use(folder)
        if not self._leaves_no_cache:
            (folder / f"v{FORMAT}").mkdir(0o700, exist_ok=True)
            yield folder / f"v{FORMAT}"
            return
        scratch = Path(tempfile.mkdtemp(dir=folder))
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
