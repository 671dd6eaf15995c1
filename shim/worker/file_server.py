"""Stands in for the file server that Salt's file client talks to, and answers from the master's tree."""

import posixpath
import stat
import tempfile
from typing import IO, Any, Dict, Optional

from .worker import Worker

CHUNK = 1 << 20


class FileServer:
    def __init__(self, worker: Worker, opts: Dict[str, Any]) -> None:
        self._worker = worker
        self._opts = opts
        # The file that the client is fetching piece by piece.
        self._spool: Optional[IO[bytes]] = None

    def send(self, load: Dict[str, Any], *_: object, **__: object) -> object:
        command, saltenv = load["cmd"], load.get("saltenv") or "base"
        if command == "_file_envs":
            return self._worker.scope["environments"]
        if command == "_master_opts":
            # The master's own are not for a host to see.
            return self._opts
        if "path" in load:
            return self._about_file(command, saltenv, load["path"].lstrip("|"), load)
        if command in ("_file_list", "_dir_list", "_symlink_list", "_file_list_emptydirs"):
            listing = self._list(saltenv, load.get("prefix", "").strip("/"))
            parents = {posixpath.dirname(path) for path in listing["files"] + listing["folders"]}
            empty = [folder for folder in listing["folders"] if folder not in parents]
            lists = {"_file_list": listing["files"], "_dir_list": listing["folders"], "_symlink_list": listing["links"]}
            return lists.get(command, empty)
        return {}

    def close(self) -> None:
        """The link outlives Salt's clients."""

    def _about_file(self, command: str, saltenv: str, path: str, load: Dict[str, Any]) -> object:
        if command == "_serve_file":
            return {"dest": path, "data": self._piece(saltenv, path, load["loc"])}
        info = self._worker.link.ask("Info", (saltenv, path))
        if command == "_file_hash":
            return {"hash_type": "sha256", "hsum": bytes(info["sha256"]).hex()} if info else ""
        if not info:
            return {"path": "", "rel": ""}
        return {"path": path, "rel": path, "stat": [stat.S_IFREG | info["mode"], 0, 0, 1, 0, 0, info["size"], 0, 0, 0]}

    def _piece(self, saltenv: str, path: str, offset: int) -> bytes:
        if offset == 0 or self._spool is None:
            with tempfile.NamedTemporaryFile(dir=str(self._worker.cache)) as spool:
                self._worker.link.ask("Copy", {"file": (saltenv, path), "into": spool.name})
                self._spool = open(spool.name, "rb")  # noqa: PTH123, SIM115
        self._spool.seek(offset)
        return self._spool.read(CHUNK)

    def _list(self, saltenv: str, prefix: str) -> Dict[str, Any]:
        """Returns all whose path starts with `prefix`, which is nearly always a folder."""
        inside = self._worker.link.ask("List", (saltenv, prefix))
        if inside["files"] or inside["folders"]:
            return {**inside, "folders": sorted({prefix or ".", *inside["folders"]})}
        beside = self._worker.link.ask("List", (saltenv, posixpath.dirname(prefix)))
        return {
            "files": [path for path in beside["files"] if path.startswith(prefix)],
            "folders": [path for path in beside["folders"] if path.startswith(prefix)],
            "links": {path: target for path, target in beside["links"].items() if path.startswith(prefix)},
        }
