"""Passes on what the commands of Salt's `cmd` module print while they run, for `--stream`."""

import inspect
import threading
from contextlib import suppress
from io import BufferedReader
from typing import Any, List, Optional

import salt.utils.timed_subprocess

from .link import Link
from .worker import Worker

CHUNK = 16 * 1024
# The most that is passed on of each stream.
LIMIT = 16 << 20

TimedProc = salt.utils.timed_subprocess.TimedProc


def pass_on_output(worker: Worker) -> None:
    class LiveProc(TimedProc):  # type: ignore[misc, valid-type]
        def __init__(self, *args: object, **kwargs: object) -> None:
            super().__init__(*args, **kwargs)
            if worker.is_streaming and _is_live():
                self.process.communicate = lambda input: _communicate(self.process, input, worker.link)

    salt.utils.timed_subprocess.TimedProc = LiveProc


def _is_live() -> bool:
    """Tells whether a `cmd` state or the job itself starts this command, and not a template or another module."""
    frame = inspect.currentframe()
    while frame and frame.f_back:
        frame = frame.f_back
        module = frame.f_globals.get("__name__", "")
        if frame.f_locals.get("hide_output"):
            return False
        if module != __name__ and not module.endswith(".cmdmod") and not module.startswith("salt.loader"):
            return bool(module.endswith(".states.cmd") or frame.f_code.co_name == "call_function")
    return False


def _communicate(process: Any, given: Optional[bytes], link: Link) -> List[Optional[bytes]]:
    """Stands in for `Popen.communicate`."""
    outputs: List[Optional[bytes]] = [None, None]

    def read(pipe: BufferedReader, is_stderr: bool) -> None:
        def send(chunk: bytes) -> None:
            link.send("Output", {"pid": process.pid, "is_stderr": is_stderr, "bytes": chunk})

        whole = bytearray()
        with pipe:
            for chunk in iter(lambda: pipe.read1(CHUNK), b""):
                whole += chunk
                if len(whole) <= LIMIT:
                    send(chunk)
        if len(whole) <= LIMIT:
            send(b"")
        outputs[is_stderr] = bytes(whole)

    pipes = [(process.stdout, False), (process.stderr, True)]
    readers = [threading.Thread(target=read, args=pipe, daemon=True) for pipe in pipes if pipe[0]]
    for reader in readers:
        reader.start()
    if process.stdin:
        # A command is free to stop reading.
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(given or b"")
    for reader in readers:
        reader.join()
    process.wait()
    return outputs
