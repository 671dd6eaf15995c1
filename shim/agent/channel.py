"""Stands in for the file server that Salt's file client talks to, and answers from the master's tree."""

import posixpath
import stat
import tempfile
from typing import IO, Any

from .files import Listing, Tree, TreePath, digest

CHUNK = 1 << 20


class Channel:
    def __init__(self, tree: Tree, opts: dict[str, Any]) -> None:
        self._tree = tree
        self._opts = opts
        # The file that the client is fetching piece by piece.
        self._spool: IO[bytes] | None = None

    def send(self, load: dict[str, Any], *_: object, **__: object) -> object:
        saltenv = load.get("saltenv") or "base"
        file = TreePath(saltenv, load.get("path", "").removeprefix("|"))
        prefix = TreePath(saltenv, load.get("prefix", "").strip("/"))
        match load["cmd"]:
            case "_file_envs":
                return self._tree.environments
            case "_file_hash":
                packed = self._tree.find(file)
                return {"hash_type": "sha256", "hsum": digest(packed["info"])} if packed else ""
            case "_file_find":
                return self._describe(file)
            case "_serve_file":
                return {"dest": file.path, "data": self._piece(file, load["loc"])}
            case "_file_list":
                return self._list(prefix)["files"]
            case "_dir_list":
                return self._list(prefix)["folders"]
            case "_symlink_list":
                return self._list(prefix)["links"]
            case "_file_list_emptydirs":
                listing = self._list(prefix)
                parents = {posixpath.dirname(path) for path in listing["files"] + listing["folders"]}
                return [folder for folder in listing["folders"] if folder not in parents]
            case "_master_opts":
                # The master's own are not for a host to see.
                return self._opts
        return {}

    def close(self) -> None:
        """The link outlives Salt's clients."""

    def _describe(self, file: TreePath) -> dict[str, object]:
        packed = self._tree.find(file)
        if packed is None:
            return {"path": "", "rel": ""}
        mode, size = stat.S_IFREG | packed["info"]["mode"], packed["info"]["size"]
        return {"path": file.path, "rel": file.path, "stat": [mode, 0, 0, 1, 0, 0, size, 0, 0, 0]}

    def _piece(self, file: TreePath, offset: int) -> bytes:
        if offset == 0 or self._spool is None:
            self._spool = tempfile.SpooledTemporaryFile(CHUNK, dir=self._opts["cachedir"])  # noqa: SIM115
            self._tree.copy(file, self._spool)
        self._spool.seek(offset)
        return self._spool.read(CHUNK)

    def _list(self, prefix: TreePath) -> Listing:
        """All whose path starts with `prefix`, which is nearly always a folder."""
        inside = self._tree.listing(prefix)
        if inside["files"] or inside["folders"]:
            return {**inside, "folders": sorted({prefix.path or ".", *inside["folders"]})}
        beside = self._tree.listing(prefix._replace(path=posixpath.dirname(prefix.path)))
        return {
            "files": [path for path in beside["files"] if path.startswith(prefix.path)],
            "folders": [path for path in beside["folders"] if path.startswith(prefix.path)],
            "links": {path: target for path, target in beside["links"].items() if path.startswith(prefix.path)},
        }
