"""The commands that Salt has started. It keeps no list of them, so they are found in /proc."""

import os
import signal
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

PARENT = 1
START_TIME = 19


def stat_fields(pid: int) -> list[str]:
    """Those after the command's name, which may hold blanks and brackets. Empty if the process is out of sight."""
    try:
        return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()
    except OSError:
        return []


def kill_descendants() -> None:
    """A daemon has left the family, and is spared."""
    children = defaultdict(list)
    for pid in (int(entry.name) for entry in Path("/proc").glob("[0-9]*")):
        if fields := stat_fields(pid):
            children[int(fields[PARENT])].append(pid)
    doomed = children.pop(os.getpid(), [])
    while doomed:
        pid = doomed.pop()
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)
        doomed += children.pop(pid, [])
