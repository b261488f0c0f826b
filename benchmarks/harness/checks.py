"""Failing a run whose figures could not be trusted."""

import time
from collections.abc import Callable

TIMEOUT_SECONDS = 90.0


class CheckError(Exception):
    """A run went wrong, so the command must fail."""


def check(condition: bool, problem: str) -> None:
    if not condition:
        raise CheckError(problem)


def wait_until(condition: Callable[[], bool], what: str, interval: float = 0.005) -> None:
    """Poll for a state that Redis does not announce."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        check(time.monotonic() < deadline, f"waited {TIMEOUT_SECONDS:.0f} s for {what}")
        time.sleep(interval)
