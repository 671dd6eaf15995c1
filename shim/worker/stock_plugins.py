"""Salt's own loaders for the kinds of module that `plugins` calls. Their `__salt__` leads back to brine."""

import importlib
from typing import Any, Dict, Optional, Tuple

import salt.config
import salt.loader
import salt.utils.templates

from .dunders import Function
from .errors import Error
from .stock import minion_opts
from .worker import Worker

# The package behind each template engine.
PACKAGES = {"cheetah": "Cheetah"}


def opts_for(worker: Worker, kind: str) -> Dict[str, Any]:
    opts = minion_opts(worker, worker.extensions)
    if worker.is_on_master and kind != "renderers":
        given = worker.scope["opts"]
        own = salt.config.apply_master_config({**given.get("__master_opts__", given), "id": given.get("id")})
        opts = {**opts, **own, "id": worker.scope["id"], "extension_modules": opts["extension_modules"]}
        opts["file_client"] = "local"
    return {**opts, "grains": worker.grains, "pillar": worker.pillar}


def find(worker: Worker, kind: str, name: str) -> Tuple[Optional[Function], Optional[str]]:
    """Returns the function, or why its module did not load if Salt has that."""
    opts, functions = opts_for(worker, kind), worker.dunders()["__salt__"]
    loaders = {
        "pillar": lambda: salt.loader.pillars(opts, functions),
        "renderers": lambda: salt.loader.render({**opts, "renderer": "yaml"}, functions),
        "returners": lambda: salt.loader.returners(opts, functions),
        "roster": lambda: salt.loader.roster(opts, runner=salt.loader.runner(opts), utils=salt.loader.utils(opts)),
        "runners": lambda: salt.loader.runner(opts, utils=salt.loader.utils(opts), context=worker.context),
        "sdb": lambda: salt.loader.sdb(opts, functions, utils=salt.loader.utils(opts)),
        "tops": lambda: salt.loader.tops(opts),
    }
    loader: Any = loaders[kind]()
    # Some kinds come wrapped, so that a module's name alone finds its one function.
    loader = loader if isinstance(loader, salt.loader.LazyLoader) else loader._dict
    function, module = loader.get(name), name.partition(".")[0]
    if function is None and module in loader.missing_modules:
        return None, f"Salt's module '{module}' did not load: {loader.missing_modules[module]}"
    return function, None


def engine(name: str) -> Function:
    package = PACKAGES.get(name, name)
    try:
        importlib.import_module(package)
    except ImportError:
        raise Error(f"the host has no {package}; install it there, or beside the master's Salt") from None
    render: Function = salt.utils.templates.TEMPLATE_REGISTRY[name]
    return render
