"""The bundle's Salt, as a masterless minion whose files, pillar and options come from brine's master."""

import copy
import inspect
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import salt.config
import salt.exceptions
import salt.fileserver
import salt.loader
import salt.pillar
import salt.state
import salt.utils.extmods
import salt.utils.files

from . import extensions
from .channel import Channel
from .errors import Error
from .files import Tree
from .wire import JobLabel, Return, Setting, plain

Functions = Mapping[str, Callable[..., object]]

STATIC_GRAINS = Path("/etc/salt/grains")


def _making_room_for_grains(fopen: Callable[..., object]) -> Callable[..., object]:
    """Where Salt's config folder is missing, `grains.setval` would keep nothing and still report success."""

    def open_file(*args: object, **kwargs: object) -> object:
        if args[:2] == (str(STATIC_GRAINS), "w+"):
            STATIC_GRAINS.parent.mkdir(exist_ok=True)
        return fopen(*args, **kwargs)

    return open_file


class Minion:
    def __init__(self, tree: Tree, cache: Path) -> None:
        salt.fileserver.FSChan = lambda opts, **_: Channel(tree, opts)
        # All is synced already, and Salt's own sync would alter a folder that other jobs share.
        salt.utils.extmods.sync = lambda *_, **__: ([], False)
        salt.utils.files.fopen = _making_room_for_grains(salt.utils.files.fopen)
        self._own_opts = {
            "cachedir": str(cache),
            "extension_modules": str(extensions.sync(tree, cache / "extensions")),
            "file_client": "local",
            "local": True,
        }

    def opts(self, given: Mapping[str, Any]) -> dict[str, Any]:
        # The bundle's own config is for the minion that it might run, and is not read. Static grains are.
        defaults = {"id": "localhost", "enable_fqdns_grains": False, "conf_file": str(STATIC_GRAINS.with_name("brine"))}
        chosen = {**defaults, **given, **self._own_opts}
        opts: dict[str, Any] = salt.config.apply_minion_config(chosen, minion_id=chosen["id"])
        return opts | self._own_opts

    @cached_property
    def grains(self) -> dict[str, Any]:
        return dict(salt.loader.grains(self.opts({})))


@dataclass
class GivenPillar:
    """Stands in for Salt's pillar compiler, which would look for a pillar tree on the host."""

    pillar: dict[str, Any]

    def compile_pillar(self) -> dict[str, Any]:
        return copy.deepcopy(self.pillar)

    def destroy(self) -> None:
        """It holds nothing open."""


class Session(salt.state.State):  # type: ignore[misc]
    """Salt's functions and states under one setting."""

    def __init__(self, minion: Minion, setting: Setting, own_functions: Functions, *, test: bool | None) -> None:
        self._setting = setting
        self._own_functions = own_functions
        salt.pillar.get_pillar = lambda *_, **__: GivenPillar(setting["pillar"])
        opts = minion.opts(setting["opts"])
        opts["grains"] = copy.deepcopy(minion.grains)
        if test is not None:
            opts["test"] = test
        super().__init__(opts)

    def load_modules(self, *args: object, **kwargs: object) -> None:
        """Salt calls this again whenever it has reloaded grains or modules."""
        self.opts["grains"].update(self._setting["extra_grains"])
        super().load_modules(*args, **kwargs)
        for name, function in self._own_functions.items():
            # Salt loads a module when it is first asked for, and would then overwrite ours.
            if name.partition(".")[0] in self.functions.file_mapping:
                self.functions.get(name)
            self.functions[name] = function

    def has(self, name: str) -> bool:
        """`name` is a function's or a module's."""
        return name in self.functions if "." in name else hasattr(self.functions, name)

    def call_function(self, name: str, positional: list[Any], named: dict[str, Any], job: JobLabel) -> Return:
        if name not in self.functions:
            raise Error(self.functions.missing_fun_string(name))
        function = self.functions[name]
        parameters = inspect.signature(function).parameters.values()
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            # By these a function knows that a user called it: `cmd.run` then uses a shell.
            published = {"fun": name, "jid": job["key"].partition(".")[0], "pid": os.getpid(), "tgt": "salt-call"}
            named = named | {f"__pub_{key}": value for key, value in published.items()}
        self.state_con["retcode"] = 0
        try:
            value = function(*positional, **named)
        except (salt.exceptions.SaltException, TypeError) as cause:
            raise Error(f"{name}: {cause}") from cause
        admits_failure = isinstance(value, Mapping) and not all(value.get(key, True) for key in ("result", "success"))
        return {"value": plain(value), "failed": bool(self.state_con.get("retcode")) or admits_failure}
