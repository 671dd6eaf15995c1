"""Packs the Salt that is installed on the master, as salt-ssh does."""

from pathlib import Path
from typing import Any, Dict, List

import salt.utils.thin

from .worker import Worker


def pack(worker: Worker, folder: str, options: Dict[str, Any]) -> Dict[str, Any]:
    """Returns the archive's path, and the paths that change when Salt or an extension is installed or removed."""
    given = {key: value for key, value in options.items() if value}
    archive = salt.utils.thin.gen_thin(folder, **given)
    package = Path(salt.__file__).parent
    witnesses: List[Path] = [package.parent, package, package / "version.py"]
    # A onedir Salt keeps what `salt-pip` installs in a folder of its own.
    witnesses += [extras for parent in list(package.parents)[:5] for extras in parent.glob("extras-3*")]
    return {"archive": archive, "witnesses": witnesses}
