"""Receives the worker's modules on standard input and runs them from memory. It travels on Python's command line."""

import sys

# Nothing is imported from the folder in which the job happens to run.
sys.path[:] = filter(None, sys.path)

import os
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType


class Sources:
    def __init__(self, text: str) -> None:
        parts = text.split("\0")
        self.sources = dict(zip(parts[::2], parts[1::2]))

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        return ModuleSpec(name, self, is_package="." not in name) if name in self.sources else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.sources[module.__name__], f"<{module.__name__}>", "exec"), vars(module))


frames = os.fdopen(os.dup(0), "rb")
sys.meta_path.insert(0, Sources(frames.read(int(frames.readline())).decode()))
import_module("brine_worker.main").main(frames)
