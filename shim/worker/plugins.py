"""Calls the kinds of module that are neither functions nor states: renderers, external pillars, runners and the rest.

The tree's own come first, and need no Salt.
"""

import io
import linecache
from types import ModuleType
from typing import Any, Dict, Optional

from .dunders import Function
from .errors import Error, describe
from .functions import call_function, explain
from .worker import Worker


def call(worker: Worker, kind: str, name: str, args: Dict[str, Any]) -> Dict[str, object]:
    """`name` is a function's, such as `stack.ext_pillar`. A renderer and a template engine go by their own names."""
    positional, named = args["positional"], args["named"]
    if kind == "templates":
        return {"Done": _template(worker, name, **named)}
    full_name = f"{name}.render" if kind == "renderers" else name
    function = worker.tree.find(kind, full_name)
    if function is None and kind == "renderers" and name == "py":
        return {"Done": _run_file(worker, named["data"], named["path"], named["saltenv"], named["variables"])}
    has_salt = worker.supply.may_have(kind, name)
    if function is None and has_salt and not worker.tree.named(kind, full_name.partition(".")[0]):
        worker.supply.require()
        from . import stock_plugins

        function, refusal = stock_plugins.find(worker, kind, full_name)
        if refusal:
            return {"Absent": {"Declined": refusal}}
    if function is None:
        return {"Absent": explain(worker, kind, full_name, in_salt=False)}
    if kind == "renderers":
        return {"Done": _render(worker, name, function, **named)}
    if kind == "tops":
        named = {"opts": {**worker.opts.get("__master_opts__", {}), **worker.opts}, "grains": worker.grains}
    worker.context["retcode"] = 0
    value = call_function(name, function, positional, named)
    return {"Done": {"value": value, "failed": bool(worker.context.get("retcode"))} if kind == "runners" else value}


def prepare_engine(worker: Worker, engine: str) -> None:
    """Fails if a template engine cannot be had."""
    if engine != "py":
        _engine(worker, engine)


def _engine(worker: Worker, engine: str) -> Function:
    worker.supply.require()
    from . import stock_plugins

    return stock_plugins.engine(engine)


def _template(worker: Worker, engine: str, text: str, path: str, saltenv: str, variables: Dict[str, Any]) -> str:
    if engine == "py":
        output = _run_file(worker, text, path, saltenv, {"context": dict(variables), **variables})
        if not isinstance(output, (str, bytes)):
            raise Error(f"run() must return text, and not {type(output).__name__}")
        return output if isinstance(output, str) else output.decode()
    render = _engine(worker, engine)
    from . import stock_plugins

    usual = {"salt": worker.dunders()["__salt__"], "grains": worker.grains, "pillar": worker.pillar}
    opts = stock_plugins.opts_for(worker, "renderers")
    rendered = render(text, from_str=True, to_str=True, context=variables, opts=opts, saltenv=saltenv, **usual)
    if not rendered["result"]:
        raise Error(rendered["data"])
    return str(rendered["data"])


def _run_file(worker: Worker, text: str, path: str, saltenv: str, variables: Dict[str, Any]) -> Any:
    """Runs a file that is written in Python, and returns what its `run` does."""
    dunders = {**worker.dunders(), "__env__": saltenv, "__sls__": variables.get("sls", "")}
    plain = {name: dunders[f"__{name}__"] for name in ("salt", "grains", "pillar", "opts")}
    module = ModuleType("brine_template")
    vars(module).update({**plain, "saltenv": saltenv, **variables, **dunders, "__file__": path})
    # A traceback shows the lines that ran, wherever the file is and whatever has rendered it before.
    linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
    try:
        exec(compile(text, path, "exec"), vars(module))
        # Some files give a dunder a stand-in value, for their linter's sake.
        vars(module).update(dunders)
        if not callable(vars(module).get("run")):
            raise Error("a file in Python must define run()")
        return vars(module)["run"]()
    except (Exception, SystemExit) as error:
        raise Error(describe(error)) from None


def _render(
    worker: Worker,
    name: str,
    render: Function,
    data: Any,
    argline: Optional[str],
    path: str,
    saltenv: str,
    variables: Dict[str, Any],
) -> Any:
    named = {
        **variables,
        "tmplpath": path,
        "renderers": _Renderers(worker),
        **({"argline": argline} if argline else {}),
    }
    sls = named.pop("sls", "")
    named.pop("saltenv", None)
    rendered = call_function(name, render, [io.StringIO(data) if isinstance(data, str) else data, saltenv, sls], named)
    return rendered.getvalue() if isinstance(rendered, io.StringIO) else rendered


class _Renderers:
    """Lets one renderer use another, as `stateconf` does."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def __getitem__(self, name: str) -> Function:
        function = self._worker.tree.find("renderers", f"{name}.render")
        if function is None:
            self._worker.supply.require()
            from . import stock_plugins

            function, _ = stock_plugins.find(self._worker, "renderers", f"{name}.render")
        if function is None:
            raise KeyError(name)
        return function
