"""Does a job's work, and reports each step of it."""

import traceback
from collections.abc import Callable
from typing import Any

from . import wire
from .errors import Error
from .link import Link
from .record import Record


def attempt(body: Callable[[], wire.Return]) -> dict[str, object]:
    """Rust's `Result`. It keeps a fault inside the call that met it, so that the master hears how the job ended."""
    try:
        return {"Ok": body()}
    except Error as error:
        return {"Err": wire.plain(error)}
    except (Exception, SystemExit):
        return {"Err": wire.plain(f"the Salt Bundle failed: {traceback.format_exc()}")}


def success(value: object) -> wire.Return:
    return {"value": wire.plain(value), "failed": False}


class Reporter:
    def __init__(self, link: Link, record: Record | None) -> None:
        self._link = link
        self._record = record

    def report(self, kind: str, body: Any, recorded: Callable[[], object] = lambda: None) -> None:
        """Records the progress, calls `recorded`, and sends it."""
        try:
            frame = wire.encode({"Progress": {kind: body}})
        except Error as error:
            frame = wire.encode({"Progress": _shortened(kind, body, error)})
        if self._record:
            self._record.append(frame)
        recorded()
        self._link.report(frame)


def _shortened(kind: str, body: Any, error: Error) -> object:
    """Stands in for progress that is too large to send."""
    if kind != "Finished":
        return {"Done": {"Err": str(error)}}
    report = body["report"] | {"changes": {"omitted": str(error)}, "comment": body["report"]["comment"][:1000]}
    return {kind: body | {"report": report}}
