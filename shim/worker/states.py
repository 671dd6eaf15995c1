"""Calls one state function once. brine has dealt with its requisites, guards, slots and retries."""

import inspect
import os
from contextlib import ExitStack
from typing import Any, Dict, Mapping, Optional, Set

from .dunders import Function, LowState, Running
from .errors import Error, trace
from .functions import explain
from .worker import Worker, keep_bytecode_private

OUTCOMES = {True: "Succeeded", False: "Failed", None: "WouldChange"}

# The modules whose `mod_init` has said that it need not be called again.
_initialised: Set[str] = set()


def run(
    worker: Worker,
    low: Dict[str, Any],
    own: Dict[str, Any],
    saltenv: str,
    umask: Optional[int],
    test: bool,
    watched: Optional[Any],
    in_salt: bool,
    is_streaming: bool,
) -> Dict[str, object]:
    """`own` holds the arguments that are meant for the state alone. `watched` is given for a call of `mod_watch`."""
    name = f"{low['state']}.{low['fun']}"
    with worker.testing(test), ExitStack() as undo:
        if low.get("provider") and in_salt:
            worker.stock().load_modules(low)
            undo.callback(worker.stock().load_modules)
        function = worker.find("states", name, in_salt=in_salt)
        if function is None:
            return {"Absent": explain(worker, "states", name, in_salt)}
        is_stock = worker.is_salt_first or function is not worker.tree.find("states", name)

        def sibling(function: str) -> Optional[Function]:
            full = f"{low['state']}.{function}"
            return worker.stock().sibling(full) if is_stock else worker.tree.find("states", full)

        reaction = sibling("mod_watch")
        if watched is not None:
            if reaction is None:
                return {"Absent": {"NoFunction": f"{name} has no way to react to a listen"}}
            function, low = reaction, {**low, "fun": "mod_watch", "sfun": low["fun"], "__reqs__": {"watch": watched}}
        low = {**low, **own}
        parameters = inspect.signature(function).parameters
        if umask is not None and "umask" not in parameters:
            undo.callback(keep_bytecode_private)
            undo.callback(os.umask, os.umask(umask))
            keep_bytecode_private()
        injected = {
            "__env__": saltenv,
            "__low__": low,
            "__lowstate__": LowState(worker),
            "__running__": Running(worker),
            "__instance_id__": worker.jid,
            "__user__": worker.opts.get("user", "root"),
        }
        undo.callback(worker.tree.inject, worker.tree.inject(injected))
        if is_stock:
            undo.enter_context(worker.stock().running(low, injected))
        worker.is_streaming = is_streaming
        undo.callback(setattr, worker, "is_streaming", False)

        arguments = _arguments(name, parameters, own, low)
        try:
            prepare = sibling("mod_init")
            if prepare and low["state"] not in _initialised and prepare(low):
                _initialised.add(low["state"])
            returned = function(**arguments)
        except (Exception, SystemExit) as error:
            returned = {
                "result": False,
                "changes": {},
                "comment": f"An exception occurred in this state: {trace(error)}",
            }
        traits = {
            "reacts": reaction is not None and not (isinstance(returned, Mapping) and returned.get("skip_watch")),
            "ran_check_cmd": "check_cmd" in parameters and sibling("mod_run_check_cmd") is not None,
        }
        report = _report(name, returned)
        return {"Done": {"report": report, "name": str(returned.get("name", low["name"])), "traits": traits}}


def _arguments(
    name: str, parameters: Mapping[str, inspect.Parameter], own: Dict[str, Any], low: Dict[str, Any]
) -> Dict[str, Any]:
    """A state gets a global argument, such as `runas`, only if it names that among its parameters."""
    named = {key: it for key, it in parameters.items() if it.kind not in (it.VAR_POSITIONAL, it.VAR_KEYWORD)}
    arguments = {key: low[key] for key in named if key in low}
    missing = [key for key, parameter in named.items() if parameter.default is parameter.empty and key not in low]
    if missing:
        raise Error(f"{name}: the argument '{missing[0]}' is missing")
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return {**{key: low[key] for key in ("sfun", "__reqs__") if key in low}, **own, **arguments}
    unknown = [key for key in own if key not in named and key != "provider"]
    if unknown:
        raise Error(f"{name}: there is no argument '{unknown[0]}'")
    return arguments


def _report(name: str, returned: Any) -> Dict[str, object]:
    if not isinstance(returned, Mapping) or not {"result", "changes", "comment"} <= set(returned):
        raise Error(f"{name} must return a mapping with name, result, changes and comment")
    changes, comment = returned["changes"] or {}, returned["comment"]
    if not isinstance(changes, Mapping):
        raise Error(f"{name} must return its changes as a mapping")
    # A plan has no room for results that it did not foresee.
    inner = returned.get("sub_state_run") or []
    warnings = returned.get("warnings") or []
    return {
        "outcome": OUTCOMES[None if returned["result"] is None else bool(returned["result"])],
        "comment": "\n".join(map(str, comment)) if isinstance(comment, list) else str(comment),
        "changes": {**changes, "sub_state_run": inner} if inner else changes,
        "warnings": [warnings] if isinstance(warnings, str) else [str(warning) for warning in warnings],
    }
