"""Decides from the results of a step's requisites whether it runs, as `crates/engine` does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Low = dict[str, Any]


@dataclass(frozen=True)
class Settled:
    """A requisite whose target is over."""

    kind: str
    target: Low
    result: bool | None
    changed: bool
    ran: bool

    @property
    def failed(self) -> bool:
        return self.result is False

    @property
    def changed_well(self) -> bool:
        return self.changed and not self.failed


class Requisites:
    def __init__(self, settled: Sequence[Settled]) -> None:
        self._settled = settled

    def of(self, *kinds: str) -> list[Settled]:
        return [settled for settled in self._settled if settled.kind in kinds]

    @property
    def is_triggered(self) -> bool:
        return any(it.changed_well for it in self.of("Watch", "WatchAny"))

    def reason_to_skip(self) -> tuple[bool, str] | None:
        """The result and the comment of a step that is not to run."""
        one_failed = any(it.failed for it in self.of("Require", "Watch", "Prereq", "Prerequired"))
        if one_failed or self._none_passed("RequireAny") or self._none_passed("WatchAny"):
            labels = sorted({_label(it.target) for it in self._settled if it.failed})
            return False, f"One or more requisite failed: {', '.join(labels)}"
        if self.of("Prereq") and all(it.result for it in self.of("Prereq")):
            return True, "No changes detected"

        awaits_failure = (
            self._none_failed("Onfail")
            or self._none_failed("OnfailAny")
            or any(it.result for it in self.of("OnfailAll"))
        )
        onchanges = self.of("Onchanges", "OnchangesAny")
        saw_change = any(it.changed_well for it in onchanges)
        if awaits_failure and not (saw_change and self.is_triggered):
            return True, "State was not run because onfail req did not change"
        if onchanges and not saw_change:
            return True, "State was not run because none of the onchanges reqs changed"
        return None

    def _none_passed(self, kind: str) -> bool:
        return any(it.failed for it in self.of(kind)) and not any(it.ran and not it.failed for it in self.of(kind))

    def _none_failed(self, kind: str) -> bool:
        return any(it.result for it in self.of(kind)) and not any(it.ran and not it.result for it in self.of(kind))


def _label(low: Low) -> str:
    return ".".join(filter(None, (low["__sls__"], low["__id__"])))
