"""Where tasks run: on this machine's cores, or on a Dask cluster."""

from __future__ import annotations

import os
import pickle
import sys
import warnings
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

from cnna.errors import CnnaError
from cnna.workers import process
from cnna.workers.edition import Edition, cnna_edition

Answer = TypeVar("Answer")
Check = Callable[[], Edition]  # that a worker has the tools which the tasks need

_CONNECT_S = 10


class Team:
    """`slots` tasks run at once. `hand_over` gives a pickle to the executor."""

    def __init__(
        self, executor: Executor, slots: int, edition: Edition, hand_over: Callable[[bytes], Any]
    ) -> None:
        self.slots, self.edition = slots, edition
        self._executor, self._hand_over = executor, hand_over
        self._shared: dict[Hashable, Any] = {}

    def submit(
        self, task: Callable[[Any], Answer], key: Hashable, pickled: Callable[[], bytes]
    ) -> Future[Answer]:
        """The task's argument is made by `pickled`, and travels only once for each `key`."""
        if key not in self._shared:
            self._shared[key] = self._hand_over(pickled())
        arguments = pickle.dumps(task), self._shared[key], self.edition.cnna
        return self._executor.submit(process.run_apart, *arguments)


def answer(future: Future[Answer]) -> Answer:
    if future.cancelled():
        raise CnnaError("the Dask scheduler was lost. Give the same command again to resume.")
    return future.result()


def gathered(
    slots: int | None, scheduler: str | None, check: Check
) -> AbstractContextManager[Team]:
    """By default there is a slot for each of this machine's cores."""
    return _local(slots, check) if scheduler is None else _cluster(scheduler, check)


@contextmanager
def _local(slots: int | None, check: Check) -> Iterator[Team]:
    edition = check()
    if slots is None:
        usable = getattr(os, "sched_getaffinity", None)
        slots = len(usable(0)) if usable else os.cpu_count() or 1
    executor = ThreadPoolExecutor(slots)
    try:
        yield Team(executor, slots, edition, lambda pickled: pickled)
    finally:
        executor.shutdown(wait=False, cancel_futures=True)
        process.stop_all()


@contextmanager
def _cluster(address: str, check: Check) -> Iterator[Team]:
    """Networks and results travel through the scheduler, so no folder need be shared."""
    try:
        from distributed import Client
    except ImportError:
        raise CnnaError(
            "--scheduler needs Dask. In a clone of cnna, run: pip install '.[cluster]'"
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise CnnaError(
            f"cannot reach a Dask scheduler at {address!r} ({error}). Give the address that "
            "`dask scheduler` prints, such as tcp://10.0.0.1:8786."
        ) from None

    def hand_over(pickled: bytes) -> Any:
        # Scattered data would be lost with its worker; the scheduler can repeat a task.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return client.submit(bytes, pickled, pure=False)

    with client:
        if not client.nthreads():
            print(f"Waiting for a worker to join {address}", file=sys.stderr)
            client.wait_for_workers(1)
        edition = _check_workers(client, check)
        slots = sum(client.nthreads().values())
        yield Team(client.get_executor(pure=False), slots, edition, hand_over)


def _check_workers(client: Any, check: Check) -> Edition:
    """The edition that they all have. Only they need the tools."""
    ours, editions = cnna_edition(), set()
    for worker, found in client.run(check, on_error="return").items():
        if isinstance(found, OSError):  # a worker that is just going away is no reason to stop
            continue
        if isinstance(found, CnnaError):
            raise CnnaError(f"on the Dask worker {worker}, {found}")
        if not isinstance(found, Edition) or found.cnna != ours:
            raise CnnaError(
                f"the Dask worker {worker} does not have cnna {ours} ({found}). "
                "Install it from the same sources on the scheduler and on every worker."
            )
        editions.add(found)
    if not editions:
        raise CnnaError("no Dask worker answered. Start one, and give the same command again.")
    if len(editions) > 1:
        versions = " and ".join(sorted(str(edition.yosys) for edition in editions))
        raise CnnaError(
            f"the Dask workers have Yosys {versions}, whose figures do not compare. "
            "Give them all the same one."
        )
    return editions.pop()
