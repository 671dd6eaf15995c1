"""`thin.cleanup` and `venv.cleanup`, by the rules of `crates/runner/src/cleanup.rs`."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from .bundle import cache_name, read_hash
from .errors import during
from .lock import try_flock
from .record import age
from .store import Store, is_private
from .wire import Whereabouts

# A deployment that has not started its runner by then has been killed.
DEPLOYMENT_TIME = 3600


class Cleaner:
    def __init__(self, whereabouts: Whereabouts, *, may_wait: bool) -> None:
        self._whereabouts = whereabouts
        self._may_wait = may_wait

    def functions(self) -> dict[str, Callable[..., object]]:
        def thin(wait: bool = False) -> object:
            return self._clean(self._superseded_thins(), "brine-runner", wait)

        def venv(wait: bool = False) -> object:
            return self._clean(self._superseded_bundles(), ".", wait)

        return {"thin.cleanup": thin, "venv.cleanup": venv}

    def _superseded_thins(self) -> Iterator[Path]:
        name = f".brine-{os.environ.get('LOGNAME') or os.environ.get('USER') or 'user'}"
        bases = [self._whereabouts["thin_dir"], "/var/tmp", os.environ.get("HOME"), "/tmp", "/dev/shm"]
        for shelf in dict.fromkeys(Path(base, name).absolute() for base in bases if base):
            for thin in sorted(shelf.iterdir()) if _is_own_folder(shelf) else ():
                is_arriving = thin.name.startswith(("new-", "once-")) and age(thin) < DEPLOYMENT_TIME
                if thin.name != self._whereabouts["thin_version"] and not is_arriving and _is_own_folder(thin):
                    yield thin

    def _superseded_bundles(self) -> Iterator[Path]:
        hash_file = Path(self._whereabouts["hash_file"])
        bundle, current = hash_file.parent, read_hash(hash_file)
        for other in sorted(bundle.parent.iterdir()) if current else ():
            theirs = other / hash_file.name
            is_copy = other.name.startswith((f"{bundle.name}.", f"{bundle.name}-")) and _is_own_folder(other)
            if is_copy and read_hash(theirs) not in (None, current) and age(theirs) >= age(hash_file):
                yield other
        for cache in sorted(Store.open().caches.glob("*")):
            if not current or cache.name != cache_name(current):
                yield cache

    def _clean(self, copies: Iterable[Path], mark: str, wait: bool) -> dict[str, object]:
        removed: list[str] = []
        in_use: list[str] = []
        for copy in sorted(copies):
            with during(f"cannot remove {copy}"):
                (removed if _remove(copy, mark, wait and self._may_wait) else in_use).append(str(copy))
        report: dict[str, object] = {"removed": removed, "in_use": in_use}
        if wait and in_use:
            report["comment"] = "A clean-up from within a job does not wait"
        return report


def _is_own_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink() and is_private(path)


def _remove(copy: Path, mark: str, wait: bool) -> bool:
    """Jobs hold a shared flock on `mark`, inside the copy that they use."""
    with ExitStack() as held:
        with suppress(FileNotFoundError):
            descriptor = os.open(copy / mark, os.O_RDONLY)
            held.callback(os.close, descriptor)
            if wait:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            elif not try_flock(descriptor, fcntl.LOCK_EX):
                return False
        # Another clean-up may have been quicker.
        with suppress(FileNotFoundError):
            shutil.rmtree(copy)
    return True
