"""Receives the agent as lines of base64, and runs it from memory. It travels on Python's command line."""

import base64
import io
import sys
import tarfile
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

PACKAGE = "brine_agent"


class Archive(MetaPathFinder, Loader):
    def __init__(self, packed: bytes) -> None:
        self.sources = {}
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            for member in archive:
                if file := archive.extractfile(member):
                    name = f"{PACKAGE}.{member.name}".removesuffix(".py").removesuffix(".__init__")
                    self.sources[name] = file.read()

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=name == PACKAGE) if name in self.sources else None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.sources[module.__name__], module.__name__, "exec"), vars(module))


sys.path[:] = filter(None, sys.path)
print(sys.argv[1], "agent", flush=True)
lines = iter(lambda: sys.stdin.buffer.readline().strip(), b"")
sys.meta_path.insert(0, Archive(base64.b64decode(b"".join(lines))))
import_module(f"{PACKAGE}.main").main()
