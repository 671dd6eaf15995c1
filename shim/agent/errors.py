from collections.abc import Iterator
from contextlib import contextmanager


class Error(Exception):
    """Why work could not be done, in words for the user."""


@contextmanager
def during(action: str) -> Iterator[None]:
    try:
        yield
    except OSError as cause:
        raise Error(f"{action}: {cause}") from cause
