"""Looks at the Salt that is installed on the master, and packs it as salt-ssh does."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any, Dict, List

from .errors import Error
from .worker import Worker

# Salt's thin leaves these out unless it is asked for them.
TEMPLATE_ENGINES = ["mako"]


def packages(worker: Worker) -> List[Path]:
    """Returns the folders of Salt and of its extensions, and imports neither."""
    salt, extensions = (find_spec(name) for name in ("salt", "saltext"))
    if not salt or not salt.submodule_search_locations:
        raise Error("it cannot import salt")
    shared = extensions.submodule_search_locations if extensions else None
    return [*map(Path, salt.submodule_search_locations), *(it for top in shared or [] for it in Path(top).iterdir())]


def pack(worker: Worker, folder: str, options: Dict[str, Any]) -> Dict[str, Any]:
    """Returns the archive's path, and the paths that change when Salt or an extension is installed or removed."""
    package = packages(worker)[0]
    import salt.utils.thin

    extra = [options["extra_mods"], *filter(find_spec, TEMPLATE_ENGINES)]
    given = {**options, "extra_mods": ",".join(filter(None, extra))}
    archive = salt.utils.thin.gen_thin(folder, **{key: value for key, value in given.items() if value})
    witnesses = [package.parent, package, package / "version.py"]
    # A onedir Salt keeps what `salt-pip` installs in a folder of its own.
    witnesses += [extras for parent in list(package.parents)[:5] for extras in parent.glob("extras-3*")]
    return {"archive": archive, "witnesses": witnesses}
