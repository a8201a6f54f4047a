"""Threads that share one core."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


class Turns:
    """A lock that its holder may take again, and that a busy thread cannot keep from the others."""

    def __init__(self) -> None:
        self._turn, self._next_in_line = threading.Lock(), threading.Lock()
        self._holder: int | None = None

    @contextmanager
    def take(self) -> Iterator[None]:
        if self._holder == threading.get_ident():
            yield
            return
        with ExitStack() as stack:
            # With one lock alone, a loop would take it again before a waiting thread had woken.
            with self._next_in_line:
                stack.enter_context(self._turn)
            try:
                self._holder = threading.get_ident()
                yield
            finally:
                self._holder = None

    def if_free(self, action: Callable[[], None]) -> None:
        """For a finalizer, which must not wait: nothing is done in another thread's turn."""
        if self._holder == threading.get_ident():
            action()
        elif self._turn.acquire(blocking=False):
            try:
                action()
            finally:
                self._turn.release()
