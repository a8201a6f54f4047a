"""Threads that share one core."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

Turn = AbstractContextManager[object]


class Turns:
    """A lock that its holder may take again, and that a busy thread cannot keep from the others."""

    def __init__(self) -> None:
        self._turn, self._next_in_line = threading.RLock(), threading.Lock()
        # Whether this thread has the turn. `threading.Condition` asks its lock in the same way.
        self.is_held: Callable[[], bool] = self._turn._is_owned  # type: ignore[attr-defined]

    def take(self) -> Turn:
        """For a `with` statement, at once."""
        if not self.is_held():
            # With one lock alone, a loop would take it again before a waiting thread had woken.
            with self._next_in_line, self._turn:
                pass
        return self._turn

    def if_free(self, action: Callable[[], None]) -> None:
        """For a finalizer, which must not wait: nothing is done in another thread's turn."""
        if self._turn.acquire(blocking=False):
            try:
                action()
            finally:
                self._turn.release()
