"""The state tree as a host sees it: what came with the job, and the rest from the master on demand."""

import hashlib
from typing import IO, Any, NamedTuple, TypedDict

from .errors import Error
from .link import Link
from .wire import Variant


class TreePath(NamedTuple):
    saltenv: str
    path: str

    def __str__(self) -> str:
        return f"salt://{self.path}" + ("" if self.saltenv == "base" else f"?saltenv={self.saltenv}")


class FileInfo(TypedDict):
    size: int
    sha256: list[int]
    mode: int


class Packed(TypedDict):
    info: FileInfo
    content: bytes | None


class Listing(TypedDict):
    files: list[str]
    folders: list[str]
    links: dict[str, str]


def digest(info: FileInfo) -> str:
    return bytes(info["sha256"]).hex()


class Tree:
    def __init__(self, link: Link) -> None:
        self.environments: list[str] = []
        self._link = link
        self._files: dict[TreePath, Packed | None] = {}
        self._listings: dict[TreePath, Listing] = {}

    def unpack(self, parcel: dict[str, Any]) -> None:
        self._files.update((TreePath(*place), packed) for place, packed in parcel["files"])
        self._listings.update((TreePath(*place), listing) for place, listing in parcel["listings"])

    def _ask(self, question: object) -> Any:
        return self._link.ask(lambda: question, lambda _: True).body

    def custom_modules(self) -> dict[TreePath, FileInfo]:
        return {TreePath(*place): info for place, info in self._ask("Modules")}

    def find(self, file: TreePath) -> Packed | None:
        if file not in self._files:
            self._files[file] = self._ask({"File": file})
        return self._files[file]

    def listing(self, folder: TreePath) -> Listing:
        if folder not in self._listings:
            self._listings[folder] = self._ask({"List": folder})
        return self._listings[folder]

    def copy(self, file: TreePath, destination: IO[bytes]) -> None:
        packed = self.find(file)
        if packed is None:
            raise Error(f"{file} was not found")
        if packed["content"] is None:
            self.stream(file, packed["info"], destination)
        else:
            destination.write(packed["content"])

    def stream(self, file: TreePath, expected: FileInfo, destination: IO[bytes]) -> None:
        """Checks what arrived against the digest, which catches a file that was edited on the master meanwhile."""
        offset, arrived, fault = 0, hashlib.sha256(), None

        def take(chunk: Variant) -> bool:
            nonlocal offset, fault
            offset += len(chunk.body)
            arrived.update(chunk.body)
            # After a failed write the rest is still taken, or the next question would get it.
            try:
                destination.write(chunk.body)
            except OSError as cause:
                fault = cause
            return not chunk.body

        self._link.ask(lambda: {"Stream": {"file": file, "offset": offset}}, take)
        if fault:
            raise Error(f"cannot copy {file}: {fault}")
        if arrived.hexdigest() != digest(expected):
            raise Error(f"{file} changed on the master while the job ran")
