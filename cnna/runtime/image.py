"""A program in a device's memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cnna.compiler import Program
from cnna.compiler.layout import Frames, View, read_map, read_wide_map, value_type
from cnna.compiler.program import Fetch, Run, Segment
from cnna.hardware.symbols import Symbol
from cnna.runtime import bounds, control
from cnna.runtime.devices import Buffer, Device
from cnna.runtime.uploads import lay_out

# A tensor's words, and its upper bytes if its values are wider than those.
Held = tuple[np.ndarray, np.ndarray | None]
Downloads = dict[str, Held]


@dataclass(frozen=True)
class _Code:
    array: np.ndarray
    address: int


class Image:
    """`segments` has the buffers by their numbers, and `code` each run's by its position.

    It takes all its memory or none.
    """

    def __init__(self, device: Device, program: Program) -> None:
        self.program = program
        self.code: dict[int, control.Code] = {}
        self.segments: dict[int, Buffer] = {}
        self._downloads: dict[str, tuple[Buffer, Held]] = {}
        self._frames: tuple[Buffer, np.ndarray] | None = None
        self._device = device
        self._buffers: list[Buffer] = []
        self._spare: list[np.ndarray] = []
        self._linked: Program | None = None  # whose instructions are in `code`
        try:
            self._load()
        except BaseException:
            self.free()
            raise

    def _load(self) -> None:
        program = self.program
        sizes = [segment.size for segment in program.segments]
        # The largest go first, while the pool still has large gaps.
        order = sorted(filter(sizes.__getitem__, range(len(sizes))), key=lambda n: -sizes[n])
        self.segments = {number: self._allocate(sizes[number]) for number in order}
        self._bases = [self.segments[n].address if size else 0 for n, size in enumerate(sizes)]
        self._check_bounds()
        first = len(self._buffers)
        for runs in program.adjoining_runs():
            self._place_code(runs)
        self._code_buffers = range(first, len(self._buffers))
        self.rewrite()
        self._pages = list(map(_packed, program.pages))

    def rewrite(self) -> None:
        """Puts the instructions and the constants in place, whatever the memory holds."""
        self._linked = None
        self.link(self.program.on_frames or self.program)
        for number, buffer in self.segments.items():
            self.program.segments[number].fill(buffer.array)
            # Those that only the core writes too, or the cache's old lines could land on its work.
            buffer.flush()

    def _check_bounds(self) -> None:
        """The instructions' own buffers are not among those that the core may touch."""
        program = self.program
        frames = {fetch.frame for fetch in program.fetches}
        buffers = [
            bounds.Extent(
                buffer.address,
                len(buffer.array),
                writable=not (program.segments[number].constants or number in frames),
            )
            for number, buffer in self.segments.items()
        ]
        for variant in filter(None, (program, program.on_frames)):
            if code := [run.linked(self._bases) for run in variant.runs]:
                bounds.check(np.concatenate(code), program.config, buffers)

    def _allocate(self, size: int) -> Buffer:
        self._buffers.append(self._device.allocate(size))
        return self._buffers[-1]

    def _place_code(self, runs: dict[int, Run]) -> None:
        if size := sum(run.code.nbytes for run in runs.values()):
            buffer, offset = self._allocate(size), 0
            for position, run in runs.items():
                code = buffer.array[offset : offset + run.code.nbytes]
                self.code[position] = _Code(code, buffer.address + offset)
                offset += len(code)

    def link(self, program: Program) -> None:
        """Puts the instructions of its own program in place, or those of that one `on_frames`."""
        if program is self._linked:
            return
        self._linked = None
        for position, code in self.code.items():
            run = program.stages[position]
            assert isinstance(run, Run)
            code.array[:] = run.linked(self._bases)
        for number in self._code_buffers:
            self._buffers[number].flush()
        self._linked = program

    def free(self) -> None:
        # PYNQ unmaps a buffer under any view that is left, and reading one then kills Python.
        buffers, self._buffers, self.segments, self.code = self._buffers, [], {}, {}
        self._pages, self._downloads, self._frames = [], {}, None
        control.release(self._device, buffers)

    def fetch(self, fetch: Fetch) -> None:
        page, frame = self._pages[fetch.page], self.segments[fetch.frame]
        frame.array[: len(page)] = page
        frame.flush()

    def staged(self, run: Run, values: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        """The first run's uploads, laid out in the host's own memory while the core uses its.

        `write` keeps these arrays for the next time, since fresh pages cost more than the layout.
        """
        config, batch = self.program.config, self.program.batch
        staged, self._spare = self._spare, []
        for number, upload in enumerate(run.uploads):
            view, tensor = upload.view, values[upload.tensor]
            if number == len(staged):
                shape = (view.planes, batch, view.rows, view.columns, config.in_lanes)
                staged.append(np.zeros(shape, value_type(config)))
            lay_out(upload, tensor, staged[number][:, : len(tensor)])
        return staged

    def write(
        self, run: Run, values: Mapping[str, np.ndarray], staged: Sequence[np.ndarray] = ()
    ) -> None:
        for number, upload in enumerate(run.uploads):
            if upload.frames:
                self._write_frames(upload.frames, values[upload.tensor])
                continue
            buffer, tensor = self._buffer(upload.view.address.symbol), values[upload.tensor]
            words = self._words(upload.view, buffer)
            if words.nbytes < len(buffer.array):  # the core may have filled its other planes
                buffer.invalidate()
            if staged:
                words[:, : len(tensor)] = staged[number][:, : len(tensor)]
            else:
                lay_out(upload, tensor, words[:, : len(tensor)])
            buffer.flush()
        self._spare = list(staged) or self._spare

    def _write_frames(self, frames: Frames, pixels: np.ndarray) -> None:
        if self._frames is None:
            buffer = self._buffer(frames.address.symbol)
            self._frames = buffer, frames.array(buffer.array, self.program.batch)
        buffer, array = self._frames
        array[: len(pixels)] = pixels
        buffer.flush()

    def read(self, run: Run, samples: int) -> dict[str, np.ndarray]:
        """Copies of a run's downloads."""
        values = {}
        for name, (words, upper) in self.downloads(run).items():
            channels = self.program.graph.tensors[name].shape[0]
            if samples < self.program.batch:
                words, upper = words[:, :samples], None if upper is None else upper[:, :samples]
            if upper is None:
                values[name] = read_map(words, channels)
            else:
                values[name] = read_wide_map(words, upper, channels)
        return values

    def downloads(self, run: Run) -> Downloads:
        """Where they lie, until the core is started again."""
        found: Downloads = {}
        for download in run.downloads:
            view, name = download.view, download.tensor
            if name not in self._downloads:
                buffer = self._buffer(view.address.symbol)
                upper = self._words(view.upper, buffer) if view.upper_offset else None
                self._downloads[name] = buffer, (self._words(view, buffer), upper)
            buffer, found[name] = self._downloads[name]
            buffer.invalidate()
        return found

    def _buffer(self, symbol: Symbol) -> Buffer:
        """Whatever the host touches has one to itself."""
        return self.segments[self.program.locations[symbol].segment]

    def _words(self, view: View, buffer: Buffer) -> np.ndarray:
        return view.array(buffer.array, self.program.batch, value_type(self.program.config))

    def clear_log(self, run: Run) -> None:
        log = self._buffer(run.log)
        log.array.fill(0)
        log.flush()

    def log(self, run: Run) -> bytes:
        log = self._buffer(run.log)
        log.invalidate()
        return log.array.tobytes()


def _packed(page: Segment) -> np.ndarray:
    data = np.zeros(page.size, np.uint8)
    page.fill(data)
    return data
