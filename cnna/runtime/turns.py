"""Threads that share one core."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

Turn = AbstractContextManager[None]
HELD: Turn = nullcontext()  # the turn of a thread that has it already


class Turns:
    """A lock that its holder may take again, and that a busy thread cannot keep from the others."""

    def __init__(self) -> None:
        self._turn, self._next_in_line = threading.Lock(), threading.Lock()
        self._holder: int | None = None

    def take(self) -> Turn:
        return HELD if self._holder == threading.get_ident() else self._awaited()

    @contextmanager
    def _awaited(self) -> Iterator[None]:
        with self._in_line() if self._next_in_line.locked() or self._turn.locked() else self._turn:
            try:
                self._holder = threading.get_ident()
                yield
            finally:
                self._holder = None

    @contextmanager
    def _in_line(self) -> Iterator[None]:
        with ExitStack() as stack:
            # With one lock alone, a loop would take it again before a waiting thread had woken.
            with self._next_in_line:
                stack.enter_context(self._turn)
            yield

    def if_free(self, action: Callable[[], None]) -> None:
        """For a finalizer, which must not wait: nothing is done in another thread's turn."""
        if self._holder == threading.get_ident():
            action()
        elif self._turn.acquire(blocking=False):
            try:
                action()
            finally:
                self._turn.release()
