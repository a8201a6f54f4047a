"""Progress of long jobs, on standard error."""

from __future__ import annotations

import shutil
import sys
from time import monotonic
from typing import Any

_QUIET_S = 2.0  # a job shorter than this shows nothing
_REDRAW_S = 0.2
_LOG_INTERVAL_S = 15.0
_COLUMNS = 80
_COUNT = "{desc}: {n_fmt} {unit} so far"
_LINE = "{desc}: {percentage:.0f}%, {n_fmt} of {total_fmt} {unit}, {remaining} left"
_BAR = "{desc}: {percentage:3.0f}%|{bar:20}| {n_fmt} of {total_fmt} {unit}, {remaining} left"


class Progress:
    """A bar that a terminal or a notebook redraws and then wipes; in a log, a line now and then.

    `total` may be a guess that `done` overtakes, or None where it is not known.
    """

    def __init__(self, label: str, total: int | None, unit: str) -> None:
        self._label, self._total, self._unit = label, total, unit
        self._started = monotonic()
        self._next_report = self._started + _QUIET_S
        self._bar: Any = None

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def update(self, done: int) -> None:
        """Say how many units are done in all. Cheap enough to call often."""
        now = monotonic()
        if now < self._next_report or done == self._total:
            return
        live = _redraws(sys.stderr)
        if not live and now < self._started + _LOG_INTERVAL_S:
            return
        from tqdm import tqdm  # only now, so that a short job does not wait for it

        self._next_report = now + (_REDRAW_S if live else _LOG_INTERVAL_S)
        known = 0 < done <= (self._total or 0)
        style: dict[str, Any] = {
            "total": self._total,
            "unit": self._unit,
            "unit_scale": max(done, self._total or 0) >= 1e5,
            "bar_format": (_BAR if live else _LINE) if known else _COUNT,
        }
        if not live:
            line = tqdm.format_meter(done, elapsed=now - self._started, prefix=self._label, **style)
            print(line, file=sys.stderr, flush=True)
            return
        if self._bar is None:
            self._bar = tqdm(
                desc=self._label,
                position=0,  # a job within a job shares the line, as a notebook cannot go up one
                leave=False,
                ncols=(shutil.get_terminal_size().columns or _COLUMNS) - 1,
                nrows=2,  # tqdm shows nothing where the size is given as 0, as on a serial console
                delay=_QUIET_S,
                mininterval=0,
                miniters=0,
                smoothing=0,
                **style,
            )
            self._bar.start_t -= now - self._started
        self._bar.bar_format = style["bar_format"]
        self._bar.update(done - self._bar.n)


def _redraws(stream: Any) -> bool:
    """A notebook obeys a carriage return, though it is no terminal."""
    return stream is not None and (stream.isatty() or "ipykernel" in type(stream).__module__)
