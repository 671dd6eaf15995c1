"""The loader calls `main` with the arguments `MARKER OPENING ENCODING FOLDER HASH_FILE WIPE`.

The agent prints `MARKER ready`, and from then on its standard input and output carry frames. If it ends before that,
the master takes the bundle for broken.
"""

import base64
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from . import terminal


def main() -> NoReturn:
    complaints = os.dup(2)
    status = 0
    try:
        _run(*sys.argv[1:])
    except Exception as error:
        status = 1
        with suppress(OSError):
            os.write(complaints, "".join(traceback.format_exception_only(error)).encode(errors="replace"))
    # Neither our threads nor those of Salt's modules may keep the process.
    os._exit(status)


def _run(marker: str, opening: str, encoding: str, folder: str, hash_file: str, wipe: str) -> None:
    _keep_bundle_private()
    _leave(folder)
    # Importing is part of the test of the bundle, so it comes before the greeting.
    from . import wire
    from .bundle import Bundle

    bundle = Bundle(Path(hash_file), leaves_no_cache=bool(wipe))
    told = wire.decode(base64.b64decode(opening))
    purpose = wire.Variant.of(told["purpose"])
    serve: Callable[[wire.Streams], None]
    if purpose.kind == "Resume":
        from . import resume

        def serve(streams: wire.Streams) -> None:
            resume.serve(told["job"]["key"], purpose.body["seen"], streams)
    else:
        from .job import Job
        from .link import Link

        def serve(streams: wire.Streams) -> None:
            link = Link(streams, told["reconnect_timeout"]["secs"] + told["reconnect_timeout"]["nanos"] / 1e9)
            job = Job(told["job"], purpose.body["parent"], bundle, link)
            job.serve(lock=purpose.body["lock"], grains=purpose.body["grains"])

    # What Salt prints, and the commands that it starts, must not touch the frames.
    sys.stdout.flush()
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    void = os.open(os.devnull, os.O_RDWR)
    for standard in range(3):
        os.dup2(void, standard)
    sink.write(f"{marker} ready\n".encode())
    sink.flush()
    if encoding == "base64":
        serve(wire.Streams(terminal.Decoder(source, marker), terminal.Encoder(sink, marker)))
    else:
        serve(wire.Streams(source, sink))


def _keep_bundle_private() -> None:
    """Under a loose umask Python would make `__pycache__` folders that others can write to, and spoil the bundle."""
    umask = os.umask(0o077)
    os.umask(umask)
    if ~umask & 0o022:
        sys.dont_write_bytecode = True


def _leave(start: str) -> None:
    """Goes back to where the login began, or as near as this user may."""
    for folder in (start, os.environ.get("HOME", "/")):
        with suppress(OSError):
            return os.chdir(folder)
    return None
