"""Follows a plan's schedule, and hands each step to the bundle's Salt.

The master has resolved the requisites and the order. Salt's own scheduler would resolve them again by name, differently
in each release, and could not be stopped between two states.
"""

import time
import traceback
from collections.abc import Callable
from datetime import datetime
from itertools import count
from typing import Any, TypedDict

from .errors import Error
from .minion import Session
from .requisites import Low, Requisites, Settled
from .wire import Variant, plain

Outcome = dict[str, Any]

OUTCOMES = {True: "Succeeded", False: "Failed", None: "WouldChange"}
NOT_PARALLEL = "Under a Salt Bundle, parallel states run one after another"


class Step(TypedDict):
    id: str
    sls: str | None
    saltenv: str
    module: str
    function: str
    name: str
    arguments: dict[str, Any]
    requisites: list[tuple[str, int]]
    warnings: list[str]


class Plan(TypedDict):
    steps: list[Step]
    schedule: list[dict[str, int]]
    listeners: list[dict[str, int]]
    test: bool
    failhard: bool


def _low(step: Step) -> Low:
    low = {"state": step["module"], "fun": step["function"], "name": step["name"]}
    low |= step["arguments"]
    # A forked process could not reach the master for files.
    low.pop("parallel", None)
    return {**low, "__id__": step["id"], "__sls__": step["sls"], "__env__": step["saltenv"]}


def _tag(low: Low) -> str:
    return "_|-".join(low[key] for key in ("state", "__id__", "name", "fun"))


def _as_reaction(low: Low) -> Low:
    return {**low, "sfun": low["fun"], "fun": "mod_watch"}


class Run:
    def __init__(
        self, plan: Plan, salt: Session, report: Callable[[str, Any], None], should_stop: Callable[[], bool]
    ) -> None:
        self._plan = plan
        self._salt = salt
        self._report = report
        self._should_stop = should_stop
        self._lows = [_low(step) for step in plan["steps"]]
        self._settled: dict[Variant, Outcome] = {}
        # What states see as `__running__`.
        self._running: dict[str, Outcome] = {}
        self._numbers = count()
        self._has_failed_hard = False

    def run(self) -> None:
        self._check_names()
        for action in map(Variant.of, self._plan["schedule"]):
            if not self._is_stopping() and action not in self._settled:
                self._perform(action)
        # As in Salt, what changed before a `failhard` is still heard.
        self._has_failed_hard = False
        heard = (it["step"] for it in self._plan["listeners"] if self._has_changed(it["target"]))
        for index in dict.fromkeys(heard):
            if not self._is_stopping():
                self._notify(index)
        if self._should_stop():
            raise Error("the job was interrupted")

    def _check_names(self) -> None:
        """A module that is missing may yet be installed by an earlier state, so it fails only in its turn."""
        names = dict.fromkeys(f"{low['state']}.{low['fun']}" for low in self._lows)
        states = self._salt.states
        if unknown := [name for name in names if name not in states and hasattr(states, name.partition(".")[0])]:
            raise Error(f"the Salt Bundle has no state {', '.join(map(repr, unknown))}")

    def _is_stopping(self) -> bool:
        return self._has_failed_hard or self._should_stop()

    def _has_changed(self, index: int) -> bool:
        return bool(self._settled.get(Variant("Apply", index), {}).get("changes"))

    def _perform(self, action: Variant) -> None:
        index, low = action.body, self._lows[action.body]
        requisites = self._requisites(action)
        if reason := requisites.reason_to_skip():
            skipped = {"result": reason[0], "comment": reason[1], "changes": {}, "__state_ran__": False}
            # What is skipped when it is predicted would be skipped later too.
            self._settled[Variant("Apply", index)] = self._publish(index, low, lambda: skipped)
            self._settled[action] = skipped
        elif action.kind == "Predict":
            self._settled[action] = self._call({**low, "__prereq__": True})
        else:
            self._report("Started", _tag(low))
            self._settled[action] = self._publish(index, low, lambda: self._apply(low, requisites))

    def _requisites(self, action: Variant) -> Requisites:
        settled = []
        for kind, target in self._plan["steps"][action.body]["requisites"]:
            # A prediction comes before the steps that prepare for the change.
            if kind != "Prerequired" or action.kind == "Apply":
                outcome = self._settled[Variant("Predict" if kind == "Prereq" else "Apply", target)]
                changed, ran = bool(outcome["changes"]), outcome.get("__state_ran__", True)
                settled.append(Settled(kind, self._lows[target], outcome["result"], changed, ran))
        return Requisites(settled)

    def _apply(self, low: Low, requisites: Requisites) -> Outcome:
        outcome = self._call(low)
        reacts = requisites.is_triggered and f"{low['state']}.mod_watch" in self._salt.states
        if reacts and not outcome["changes"] and not outcome.get("skip_watch"):
            watched = [settled.target for settled in requisites.of("Watch")]
            return self._call({**_as_reaction(low), "__reqs__": {"watch": watched}})
        return outcome

    def _notify(self, index: int) -> None:
        low = _as_reaction(self._lows[index])
        low["__id__"] = f"listener_{low['__id__']}"
        self._report("Started", _tag(low))
        self._publish(index, low, lambda: self._call(low))

    def _call(self, low: Low) -> Outcome:
        try:
            self._salt._mod_init(low)
            outcome: Outcome = self._salt.call(dict(low), self._lows, self._running)
        except Exception:
            return {"result": False, "changes": {}, "comment": f"Salt failed in this state: {traceback.format_exc()}"}
        return outcome

    def _publish(self, index: int, low: Low, work: Callable[[], Outcome]) -> Outcome:
        start_time, start = datetime.now(), time.monotonic()
        outcome = self._running[_tag(low)] = work()
        step = self._plan["steps"][index]
        # A plan has no room for results that it did not foresee.
        inner = {"sub_state_run": outcome["sub_state_run"]} if outcome.get("sub_state_run") else {}
        result = None if outcome["result"] is None else bool(outcome["result"])
        if result is False and low.get("failhard", self._plan["failhard"]) and not self._plan["test"]:
            self._has_failed_hard = True
        warnings = [*step["warnings"], *outcome.get("warnings", ())]
        if step["arguments"].get("parallel"):
            warnings.append(NOT_PARALLEL)
        finished = {
            "tag": _tag(low),
            "id": low["__id__"],
            "sls": low["__sls__"],
            "name": plain(str(outcome.get("name", low["name"]))),
            "report": {
                "outcome": OUTCOMES[result],
                "comment": plain(str(outcome["comment"])),
                "changes": plain({**outcome["changes"], **inner}),
                "warnings": [plain(str(warning)) for warning in warnings],
            },
            "run_number": next(self._numbers),
            "start_time": start_time.strftime("%H:%M:%S.%f"),
            "duration_ms": round((time.monotonic() - start) * 1000, 3),
            "ran": outcome.get("__state_ran__", True),
        }
        self._report("Finished", finished)
        return outcome
