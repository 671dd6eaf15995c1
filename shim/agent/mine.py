"""`mine.get` for file templates and custom modules. The master asks the other hosts."""

from collections.abc import Callable

from .link import Link


def getter(link: Link, own_id: str) -> Callable[..., object]:
    def get(tgt: str | list[str], fun: str, tgt_type: str = "glob", exclude_minion: bool = False) -> object:
        query = {"target": tgt if isinstance(tgt, str) else ",".join(tgt), "target_type": tgt_type, "function": fun}
        returns = link.ask(lambda: {"Mine": query}, lambda _: True).body
        return {host: value for host, value in returns.items() if not (exclude_minion and host == own_id)}

    return get
