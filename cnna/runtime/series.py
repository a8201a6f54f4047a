"""A data set on its way through an `Accelerator`, a batch at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cnna.data import Dataset, pictures
from cnna.network import Network
from cnna.progress import Progress
from cnna.report.run import Report
from cnna.runtime import inputs
from cnna.runtime.accelerator import Accelerator


class Series:
    """`predict` takes the batches of `self.data`, for the `network` that `accelerator` has loaded.

    Those keep colour pictures as pixels, so that they run as a camera's frames do.
    """

    def __init__(self, accelerator: Accelerator, network: Network, data: Dataset) -> None:
        self._accelerator, self._network = accelerator, network
        self._from_pictures = data.preprocessing is not None
        self.data = pictures.as_pixels(data, network.preprocessing)
        self._first: Report | None = None
        self._clipped = 0.0
        self.samples = 0

    def predict(self, batch: Any) -> Any:
        if self._from_pictures and batch.dtype == np.uint8:
            name = self._network.graph.inputs[0].name
            given = inputs.Given({name: batch}, from_pictures=True, pixels=True)
        else:
            given = inputs.Given(inputs.read(self._network, batch).arrays, self._from_pictures)
        y = self._accelerator.predict(given)
        report, samples = self._accelerator.report, inputs.count(given.arrays)
        self._first = self._first or report
        self._clipped += (report.input_saturated or 0.0) * samples
        self.samples += samples
        return y

    def answers(self, label: str, batch: int) -> Iterator[list[np.ndarray]]:
        """The outputs of one sample after another, with progress shown under `label`."""
        with Progress(label, len(self.data), "samples") as progress:
            for x in self.data.batches(batch if batch > 1 else None):
                y = self.predict(x)
                yield from map(list, zip(*(y if isinstance(y, list) else [y]), strict=True))
                progress.update(self.samples)

    @property
    def report(self) -> Report:
        """The cost of the first batch, since the last may be short, and the events of all."""
        assert self._first, "nothing has been predicted"
        saturated, errors = self._clipped / self.samples, self._accelerator.report.soft_errors
        return replace(self._first, input_saturated=saturated, soft_errors=errors)
