"""The other jobs of this user on this host: `saltutil.running` and `saltutil.kill_job`."""

import os
import signal

from .errors import during
from .record import Heading, Record
from .store import Store


def _jid(heading: Heading) -> str:
    return heading["job"]["key"].partition(".")[0]


def _running() -> list[Heading]:
    return sorted((record.heading for record in Record.live(Store.open())), key=_jid)


def list_jobs() -> list[dict[str, object]]:
    return [
        {"jid": _jid(it), "fun": it["job"]["function"], "pid": it["pid"], "master_id": it["job"]["master_id"]}
        for it in _running()
    ]


def kill_job(jid: str) -> str:
    lines = []
    for pid in (heading["pid"] for heading in _running() if _jid(heading) == jid):
        with during(f"cannot signal {pid}"):
            os.kill(pid, signal.SIGTERM)
        lines.append(f"Signal 15 sent to job {jid} at pid {pid}")
    return "\n".join(lines)
