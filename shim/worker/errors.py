"""The worker's errors, and how an exception is shown to the user."""

import sys
import traceback


class Error(Exception):
    """Its message is whole, so it is shown without a traceback."""


class CommandExecutionError(Error):
    """Stands in for Salt's exception of this name where Salt is not loaded."""


def failure(message: str) -> Exception:
    """Returns what a failed function of brine's raises in a module. A module that imports Salt's class can catch it."""
    error: Exception = getattr(sys.modules.get("salt.exceptions"), "CommandExecutionError", CommandExecutionError)(
        message
    )
    return error


def is_expected(error: BaseException) -> bool:
    """Tells whether a module raised `error` to report a fault, and not by accident."""
    return isinstance(error, (Error, getattr(sys.modules.get("salt.exceptions"), "SaltException", Error)))


def trace(error: BaseException) -> str:
    """Returns the traceback without the worker's own frames."""
    frames = [it for it in traceback.extract_tb(error.__traceback__) if not it.filename.startswith("<")]
    lines = [*traceback.format_list(frames), *traceback.format_exception_only(type(error), error)]
    return "Traceback (most recent call last):\n" + "".join(lines)


def describe(error: BaseException) -> str:
    return str(error) if is_expected(error) else trace(error)
