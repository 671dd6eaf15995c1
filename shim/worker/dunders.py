"""`__salt__`, `__states__` and their like, as a tree's own Python sees them: the tree first, then brine, then Salt."""

from typing import TYPE_CHECKING, Any, Callable, Dict, Iterator, List, Mapping, Optional, Set

from .errors import Error, failure

if TYPE_CHECKING:
    from .worker import Worker

Function = Callable[..., Any]


class Functions(Mapping[str, Function]):
    def __init__(self, worker: "Worker", kind: str) -> None:
        self._worker = worker
        self._kind = kind
        self._native: Optional[Set[str]] = None

    def __getitem__(self, name: str) -> Function:
        if self._worker.is_on_master and self._kind == "modules":
            return self._through_brine(name)
        tree = self._worker.tree
        function = tree.find(self._kind, name)
        if function:
            return function
        # A broken override must not give way to the function that it was meant to replace.
        for module in tree.named(self._kind, name.partition(".")[0]):
            if module.error and not isinstance(module.error, ImportError):
                raise Error(module.fault())
        if name in self._native_names():
            return native(self._worker, self._kind, name)
        function = self._worker.find_stock(self._kind, name)
        if function is None:
            raise KeyError(name)
        return function

    def _through_brine(self, name: str) -> Function:
        """On the master only brine knows where a function is to run: a state file's calls go to the host."""
        link = self._worker.link
        if "." not in name or not link.ask("Has", name):
            raise KeyError(name)

        def call(*positional: Any, **named: Any) -> Any:
            given = {key: value for key, value in named.items() if not key.startswith("__")}
            return link.ask("Call", {"name": name, "args": {"positional": positional, "named": given}})

        return call

    def __getattr__(self, module: str) -> "_Module":
        if module.startswith("_"):
            raise AttributeError(module)
        return _Module(self, module)

    def __iter__(self) -> Iterator[str]:
        modules = self._worker.tree.all(self._kind)
        own = {f"{name}.{function}" for module in modules for name in module.names for function in module.functions}
        return iter(sorted(own | self._native_names()))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True

    def _native_names(self) -> Set[str]:
        if self._native is None:
            self._native = set(self._worker.link.ask("Names", self._kind))
        return self._native


class _Module:
    """Allows `__salt__.cmd.run`."""

    def __init__(self, functions: Functions, name: str) -> None:
        self._functions = functions
        self._name = name

    def __getattr__(self, function: str) -> Function:
        try:
            return self._functions[f"{self._name}.{function}"]
        except KeyError:
            raise AttributeError(f"{self._name}.{function}") from None


def native(worker: "Worker", kind: str, name: str) -> Function:
    """Returns brine's own function or state. A call with an argument that it lacks goes to Salt's."""

    def call(*positional: Any, **named: Any) -> Any:
        given = {key: value for key, value in named.items() if not key.startswith("__")}
        question = {"name": name, "args": {"positional": positional, "named": given}, "test": bool(worker.opts["test"])}
        answer = worker.link.ask("State" if kind == "states" else "Function", question)
        if "Value" in answer:
            return answer["Value"]
        twin = worker.find_stock(kind, name)
        if twin is None:
            raise failure(answer["Lacks"])
        return twin(*positional, **named)

    call.__name__ = name.partition(".")[2]
    return call


class Running(Mapping[str, Dict[str, Any]]):
    """`__running__`, which is fetched only if a state reads it."""

    def __init__(self, worker: "Worker") -> None:
        self._worker = worker
        self._results: Optional[Dict[str, Dict[str, Any]]] = None

    def _fetched(self) -> Dict[str, Dict[str, Any]]:
        if self._results is None:
            self._results = self._worker.link.ask("Results")
        return self._results

    def __getitem__(self, tag: str) -> Dict[str, Any]:
        return self._fetched()[tag]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fetched())

    def __len__(self) -> int:
        return len(self._fetched())


class LowState:
    """`__lowstate__`, which is fetched only if a state reads it."""

    def __init__(self, worker: "Worker") -> None:
        self._worker = worker
        self._chunks: Optional[List[Dict[str, Any]]] = None

    def _fetched(self) -> List[Dict[str, Any]]:
        if self._chunks is None:
            self._chunks = self._worker.link.ask("LowState")
        return self._chunks

    def __getitem__(self, index: int) -> Dict[str, Any]:
        return self._fetched()[index]

    def __len__(self) -> int:
        return len(self._fetched())
