"""The tree's `_modules`, `_states`, `_grains` and `_utils`, synced by hash.

Each distinct set gets a folder that never changes, so jobs from different trees can run side by side.
"""

import hashlib
import shutil
import tempfile
from pathlib import Path

from .files import FileInfo, Tree, TreePath, digest
from .record import age

KEEP_UNUSED = 7 * 24 * 60 * 60


def sync(tree: Tree, shelf: Path) -> Path:
    """Returns the folder for Salt's `extension_modules`."""
    wanted = tree.custom_modules()
    name = hashlib.sha256(repr([(file.path, digest(info)) for file, info in wanted.items()]).encode()).hexdigest()
    folder = shelf / name[:32]
    if not folder.is_dir():
        shelf.mkdir(0o700, exist_ok=True)
        _assemble(tree, wanted, folder)
        for unused in (other for other in shelf.iterdir() if age(other) > KEEP_UNUSED):
            shutil.rmtree(unused, ignore_errors=True)
    folder.touch()
    return folder


def _assemble(tree: Tree, wanted: dict[TreePath, FileInfo], folder: Path) -> None:
    earlier = list(folder.parent.iterdir())
    aside = Path(tempfile.mkdtemp(dir=folder.parent))
    try:
        for file, info in wanted.items():
            path = file.path.removeprefix("_")
            (aside / path).parent.mkdir(parents=True, exist_ok=True)
            copies = (_content(other / path) for other in earlier)
            same = next((copy for copy in copies if hashlib.sha256(copy).hexdigest() == digest(info)), None)
            with (aside / path).open("wb") as destination:
                if same is None:
                    tree.stream(file, info, destination)
                else:
                    destination.write(same)
        aside.rename(folder)
    except OSError:
        # Another job may have been quicker.
        if not folder.is_dir():
            raise
    finally:
        shutil.rmtree(aside, ignore_errors=True)


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
