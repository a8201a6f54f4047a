"""The order of work that keeps the host and the core busy at once, without a thread."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol, TypeVar

Item = TypeVar("Item")
Taken = TypeVar("Taken", contravariant=True)


class Steps(Protocol[Taken]):
    """What a `Driver` does with a batch, in this order."""

    def prepare(self, batch: Taken) -> None: ...

    def begin(self, batch: Taken) -> None: ...

    def finish(self, batch: Taken) -> None: ...

    def conclude(self, batch: Taken) -> None: ...

    def abandon(self, batch: Taken) -> None: ...


def alone(driver: Steps[Item], batch: Item) -> None:
    """One batch, with nothing to overlap. The caller has the turn."""
    driver.prepare(batch)
    try:
        driver.begin(batch)
        driver.finish(batch)
    except BaseException:
        driver.abandon(batch)
        raise
    driver.conclude(batch)


def overlapped(
    driver: Steps[Item],
    batches: Iterator[Item],
    turn: Callable[[], AbstractContextManager[object]] = nullcontext,
    if_free: Callable[[Callable[[], None]], None] = lambda action: action(),
) -> Generator[Item, None, None]:
    """Each batch with its answer. While the core works on one, the caller has the one before,
    and then the one after is taken and prepared. An error comes after all earlier answers.

    The driver is used only in a `turn`, and neither the source nor the caller is called in one,
    so both may use the core. A run that nobody wants any more is stopped through `if_free`.
    """
    running: Item | None = None
    try:
        while True:
            following, failure = None, None
            try:
                if (taken := next(batches, None)) is not None:
                    with turn():
                        driver.prepare(taken)
                following = taken
            except Exception as error:
                failure = error
            if running is not None or following is not None:
                with turn():
                    if running is not None:
                        driver.finish(running)
                    done, running = running, following
                    if running is not None:
                        driver.begin(running)
                    if done is not None:
                        driver.conclude(done)
                if done is not None:
                    yield done
            if failure is not None:
                raise failure
            if running is None:
                return
    finally:
        if (unwanted := running) is not None:
            if_free(lambda: driver.abandon(unwanted))
