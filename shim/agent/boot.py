from pathlib import Path

from .processes import START_TIME, stat_fields


def identity() -> str:
    """Differs after every boot. Containers share the kernel's boot id, so the start time of process 1 goes with it."""
    try:
        kernel = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        kernel = ""
    fields = stat_fields(1)
    return f"{kernel}/{fields[START_TIME] if fields else ''}"
