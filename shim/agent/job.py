"""A job from its greeting to its end."""

import os
import signal
from contextlib import ExitStack, closing
from functools import cached_property
from typing import Any

from . import boot, live, mine, neighbours, plan, record, resume, wire
from .bundle import Bundle
from .cleanup import Cleaner
from .errors import Error, during
from .files import Tree
from .link import Link, in_background
from .lock import HostLock
from .minion import Minion, Session
from .store import Store
from .wire import JobLabel, Return, Setting, Variant
from .work import Reporter, attempt, success

LOCKED = Variant("Locked")


class Job:
    def __init__(self, label: JobLabel, parent: str | None, bundle: Bundle, link: Link) -> None:
        self._label = label
        self._parent = parent
        self._bundle = bundle
        self._link = link
        self._tree = Tree(link)
        self._resources = ExitStack()
        self._lock: HostLock | None = None
        self._setting: Setting | None = None
        self._session: Session | None = None

    def serve(self, *, lock: bool, grains: bool) -> None:
        with closing(self._link), self._resources:
            try:
                if self._greet(lock, grains):
                    self._prepare_and_execute()
            except (Error, OSError) as error:
                self._link.send({"Failed": wire.plain(error)})
                raise

    @cached_property
    def _minion(self) -> Minion:
        live.pass_on_output(self._link)
        return Minion(self._tree, self._resources.enter_context(self._bundle.cache()))

    def _greet(self, lock: bool, grains: bool) -> bool:
        """Grains are read under the lock: the job before this one may change them, or the bundle itself."""
        with during("cannot take the host lock"):
            os.environ[wire.PARENT_VARIABLE] = self._take_lock() if lock else self._label["key"]
        # At level 0, a bash that sees SSH_CLIENT takes itself for sshd's child, and reads ~/.bashrc.
        os.environ["SHLVL"] = "1"
        if self._bundle.is_superseded():
            self._release_lock()
            self._link.send("Superseded")
            return False
        found = wire.plain(self._minion.grains) if grains else {}
        self._link.send({"Ready": {"grains": found, "boot": boot.identity()}})
        return True

    def _take_lock(self) -> str:
        """Returns the job under whose lock this one runs: itself, or the one from within which it was started."""
        lock = HostLock(Store.open())
        if not lock.try_take():
            holder = lock.holder()
            if holder and holder["key"] == self._parent:
                return holder["key"]
            self._link.send({"Waiting": holder})

            def wait() -> None:
                lock.wait()
                self._link.incoming.put(LOCKED)

            in_background(wait)
            if self._link.next() != LOCKED:
                raise Error("the master left before the job began")
        lock.sign(self._label)
        self._lock = lock
        return self._label["key"]

    def _release_lock(self) -> None:
        if self._lock:
            self._lock.release()

    def _prepare_and_execute(self) -> None:
        # Until there is work, nothing is lost by leaving with the master.
        while (message := self._link.next()).kind != "Disconnected":
            match message:
                case ("HostContext", setting):
                    self._setting, self._session = setting, None
                    self._tree.environments = setting["environments"]
                case ("Execute", order):
                    self._tree.unpack(order["file_batch"])
                    work = Variant.of(order["work"])
                    return self._execute_recorded(work) if order["recorded"] else self._execute(work, None)
                case ("Call" | "Has", _):
                    self._answer(message)
                case _:
                    raise Error("the master sent a message out of turn")
        return None

    def _answer(self, request: Variant) -> None:
        def answer() -> Return:
            return self._call(request.body) if request.kind == "Call" else success(self._salt().has(request.body))

        try:
            self._link.send({"Returned": attempt(answer)})
        except Error as error:
            self._link.send({"Returned": {"Err": str(error)}})

    def _execute_recorded(self, work: Variant) -> None:
        store = Store.open()
        with during("cannot record the job"):
            own_record = record.Record.create(store, self._label)
        if own_record is None:
            self._link.send("Duplicate")
            return
        # A terminal that hangs up must not end the job, and a request to end it must leave a result.
        signal.signal(signal.SIGHUP, lambda *_: None)
        for request in (signal.SIGINT, signal.SIGTERM):
            signal.signal(request, lambda *_: self._link.kill())
        self._resources.enter_context(resume.door(store, self._label["key"], self._link))
        self._execute(work, own_record)
        if self._link.next().kind == "Collected":
            own_record.forget_progress()
        record.prune(store)

    def _execute(self, work: Variant, own_record: record.Record | None) -> None:
        reporter = Reporter(self._link, own_record)
        outcome = attempt(lambda: self._perform(work, reporter))
        # Recorded before the lock goes, and sent after: a master that has the result finds the host free.
        reporter.report("Done", outcome, self._release_lock)

    def _perform(self, work: Variant, reporter: Reporter) -> Return:
        match work.kind:
            case "Call":
                return self._call(work.body)
            case "Plan":
                salt = self._new_session(test=work.body["test"])
                plan.Run(work.body, salt, reporter.report, lambda: self._link.is_stopping).run()
                return success(None)
            case "CleanUp":
                clean = self._cleaner(may_wait=True).functions()[work.body["function"]]
                return success(clean(*work.body["args"]["positional"], **work.body["args"]["named"]))
            case "ListJobs":
                return success(neighbours.list_jobs())
            case "KillJob":
                return success(neighbours.kill_job(work.body["jid"]))
        raise Error(f"the master asked for unknown work: {work.kind}")

    def _call(self, call: dict[str, Any]) -> Return:
        args = call["args"]
        return self._salt().call_function(call["function"], args["positional"], args["named"], self._label)

    def _given(self) -> Setting:
        if self._setting is None:
            raise Error("the master sent a message out of turn")
        return self._setting

    def _cleaner(self, *, may_wait: bool) -> Cleaner:
        return Cleaner(self._given()["install_paths"], may_wait=may_wait)

    def _new_session(self, *, test: bool | None = None) -> Session:
        own = self._cleaner(may_wait=False).functions() | {"mine.get": mine.getter(self._link, self._given()["id"])}
        return Session(self._minion, self._given(), own, test=test)

    def _salt(self) -> Session:
        self._session = self._session or self._new_session()
        return self._session
