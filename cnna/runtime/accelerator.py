"""`cnna.Accelerator`: the same calls for every backend."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from numbers import Integral, Real
from pathlib import Path
from typing import Any
from weakref import WeakSet

from cnna.atomic import Place
from cnna.errors import CnnaError
from cnna.hardware import boards
from cnna.hardware.config import Config
from cnna.hardware.settings import gather, resolve
from cnna.hardware.values import PLAIN
from cnna.network import Network, load
from cnna.power import benchmark, meters, sensors
from cnna.report.benchmark import Benchmark
from cnna.report.display import MIB, core_in_words
from cnna.report.run import Report
from cnna.runtime import pool
from cnna.runtime.devices import csim, verilated
from cnna.runtime.devices.board import device, overlay, system
from cnna.runtime.devices.simulator import Simulator
from cnna.runtime.driver import Driver
from cnna.runtime.loaded import Loaded, Placement, warn
from cnna.runtime.turns import Turns
from cnna.vision import OVERLAP, SCORE

MAX_BATCH = 256
# Each builds the shared library that simulates a configuration.
_SIMULATORS: dict[str, Callable[[Config], Path]] = {
    "csim": csim.library,
    "rtl": verilated.library,
}
_BACKENDS = ("ref", *_SIMULATORS, "board")
_TWO_CORES = (
    "The networks that are loaded have a core with 8-bit words, so this one is simulated on a core "
    'of its own. An FPGA holds one core: give overrides={"word_bits": 16} to have them share it.'
)
_ON_THE_BOARD: WeakSet[Accelerator] = WeakSet()
_OPENING_THE_BOARD = threading.Lock()


class Accelerator:
    """Runs networks on an FPGA, or on a simulation of it, with the same calls and the same answers.

    Use it in a `with` statement, or call `close` when you are done. Threads may share one: they
    take turns, a whole call at a time. A new one on a board closes any earlier one there.

    Args:
        bitstream: The `.bit` file that `cnna build` made, or its folder. On a board the default is
            `$CNNA_BITSTREAM`, or else `cnna.bit` in the current folder.
        backend: What runs the networks. `"board"` is the FPGA, `"ref"` the exact NumPy reference,
            `"csim"` the HLS core in SystemC, and `"rtl"` the SystemVerilog core in Verilator. The
            default is `"board"` on a board or with a `bitstream`, and `"ref"` elsewhere.
        board: The name of a board, or the path of a board file. Its default core for the network's
            word size is simulated. Without it, the board is the one that `config` names, or else
            the Ultra96-V2.
        config: A TOML file with the settings of the core to simulate.
        overrides: Settings that are applied last, such as `{"in_lanes": 8}`. On a board the
            bitstream decides the hardware, and only a lower `clock_mhz` can be set.
    """

    def __init__(
        self,
        bitstream: Place | None = None,
        *,
        backend: str | None = None,
        board: Place | None = None,
        config: Place | None = None,
        overrides: Mapping[str, Any] | None = None,
    ) -> None:
        self._backend = backend or (
            "ref" if bitstream is None and not system.on_board() else "board"
        )
        if self._backend not in _BACKENDS:
            raise CnnaError(f"cnna has no backend {backend!r}. Use {', '.join(_BACKENDS)}.")
        if bitstream is not None and self._backend != "board":
            raise CnnaError(f"the backend {backend} runs no bitstream. Leave one of the two out.")
        self._target, self._changes = gather(board, config, overrides)
        boards.load(self._target)
        self._board: device.Board | None = None
        # One, unless a simulator has been given a network that is too wide for the others' core.
        self._cores: dict[Config, Driver] = {}
        self._loaded: Loaded | None = None  # by the last `load`; it keeps its report when closed
        self._networks: list[Loaded] = []
        self._turns = Turns()
        if self._backend == "board":
            if config is not None:
                del self._changes[PLAIN]  # which any file implies, even one of just a clock
            self._open_board(bitstream)

    def _open_board(self, bitstream: Place | None) -> None:
        system.require_environment()
        files = overlay.read(bitstream).with_settings(self._changes)
        with _OPENING_THE_BOARD:
            for earlier in list(_ON_THE_BOARD):  # as when a notebook's cell is run again
                earlier.close()
            self._board, driver = device.open_core(files)
            self._cores = {driver.config: driver}
            _ON_THE_BOARD.add(self)

    def __enter__(self) -> Accelerator:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        what = {"board": "on the FPGA", "ref": "as the NumPy reference"}.get(
            self._backend, f"simulated by {self._backend}"
        )
        if driver := next(iter(self._cores.values()), None):
            what += f" at {driver.config.clock_mhz:g} MHz: {core_in_words(driver.config)}"
        return f"<Accelerator {what}>"

    @property
    def backend(self) -> str:
        """What runs the networks: `"board"`, `"ref"`, `"csim"` or `"rtl"`."""
        return self._backend

    def close(self) -> None:
        """Stop the core, then free the memory of every loaded network and the device."""
        with self._turns.take(), ExitStack() as stack:
            for driver in self._cores.values():
                stack.callback(driver.device.close)
            for loaded in self._networks:
                stack.callback(loaded.close)
            self._cores, self._networks, self._board = {}, [], None

    def load(
        self, network: Network | Place, *, batch: int = 1, pool_mib: float | None = None
    ) -> None:
        """Compile a network for this core, and load it in place of that of the last `load`.

        Args:
            network: A `Network`, or the path of a `.cnna` file.
            batch: How many samples the core takes at once, from 1 to 256. They share the reading of
                the dense layers' weights. `predict` takes any number of samples, whatever this is.
            pool_mib: The most contiguous memory to use, in MiB. Weights that do not fit are paged:
                the host copies them in as they are needed. By default the limit is the board's
                whole pool, and a simulator has none.
        """
        self._place(network, batch, pool_mib, replacing=True)

    def add(
        self, network: Network | Place, *, batch: int = 1, pool_mib: float | None = None
    ) -> Loaded:
        """Load a network beside the others, where it stays until it is closed.

        The arguments are those of `load`. The networks share the contiguous memory, so this one is
        paged into what the others have left.

        Returns:
            The loaded network, with its own `predict`, `stream`, `detect`, `segment`, `benchmark`,
            `report` and `close`.
        """
        return self._place(network, batch, pool_mib, replacing=False)

    def _place(
        self, network: Network | Place, batch: int, pool_mib: float | None, *, replacing: bool
    ) -> Loaded:
        if not isinstance(batch, Integral) or not 1 <= batch <= MAX_BATCH:
            raise CnnaError(f"a batch of {batch!r} is not possible. Use 1 to {MAX_BATCH}.")
        if pool_mib is not None and not (isinstance(pool_mib, Real) and 0 < pool_mib < 1 << 20):
            raise CnnaError(f"a pool of {pool_mib!r} MiB is not possible. Give one such as 128.")
        file, batch = None, int(batch)
        if not isinstance(network, Network):
            network, file = load(network), os.path.abspath(network)
        limits = [] if pool_mib is None else [pool.Limit(math.ceil(pool_mib * MIB), chosen=True)]
        with self._turns.take():
            staying = [n for n in self._networks if not (replacing and n is self._loaded)]
            others = [n.placement for n in staying if not n.closed]
            config = self._config_for(network, others)
            if replacing and self._loaded:
                self._loaded.close()
                self._loaded = None
            self._networks = [n for n in staying if not n.closed]
            driver, paging = self._driver_for(config, others), None
            limits += [pool.Limit(self._board.pool_bytes, chosen=False)] if self._board else []
            if driver and limits:
                held = sum(other.driver.program.footprint for other in others if other.driver)
                paging = pool.load_within(driver, network.graph, batch, min(limits), held)
            elif driver:
                driver.load(network.graph, batch=batch)
            placement = Placement(self._backend, config, batch, driver, paging)
            loaded = Loaded(network, file, placement, self._turns, self._meter)
            self._networks.append(loaded)
            if replacing:
                self._loaded = loaded
            if driver and any(other.config != config for other in others):
                warn(_TWO_CORES)
            for warning in driver.program.warnings if driver else ():
                warn(warning)
            return loaded

    def _config_for(self, network: Network, others: list[Placement]) -> Config:
        if self._backend == "board":
            if not self._cores:
                raise _closed()
            return next(iter(self._cores))
        for other in others:
            if other.config.word_bits >= network.graph.format.bits:
                return other.config
        return resolve(network.graph.format.word_bits, self._target, overrides=self._changes)

    def _driver_for(self, config: Config, others: list[Placement]) -> Driver | None:
        if self._backend == "ref":
            return None
        for unused in set(self._cores) - {config, *(other.config for other in others)}:
            self._cores.pop(unused).device.close()
        if config not in self._cores:
            library = _SIMULATORS[self._backend](config)
            self._cores[config] = Driver(Simulator(library, config), config)
        return self._cores[config].beside()

    def predict(self, x: Any) -> Any:
        """Run the loaded network. The answers are those of `Network.predict`, bit for bit.

        Afterwards, `report` says what the run cost.

        Args:
            x: A picture, the model's own input, or a list of either. A picture is a path, a Pillow
                image or a uint8 array of (rows, columns, 3), of any size, and gets the network's
                preprocessing. The model's own input is what `Network.predict` takes. A path may
                also name whatever `cnna run` takes, such as a folder or a `.npy` file.

        Returns:
            A float32 array in the source model's layout, with the samples along its first axis. A
            model with several outputs gives a list of such arrays.
        """
        with self._turns.take():
            return self._require_network().predict(x)

    def stream(self, frames: Iterable[Any]) -> Iterator[Any]:
        """Give what `predict` gives for each frame, in order, with the host and the core both busy.

        While the core works on one frame, the caller has the answer to the one before, and the one
        after is read and prepared. The loop may use this Accelerator, and may end at any time.

        Args:
            frames: A list, a generator or any other iterable of what `predict` takes.
        """
        with self._turns.take():
            loaded = self._require_network()
        return loaded.stream(frames)

    def detect(self, x: Any, *, score: float = SCORE, overlap: float = OVERLAP) -> Any:
        """Find the boxes in a picture, with a network that was exported as a detector.

        Args:
            x: A picture as `predict` takes it, a list or a folder of pictures, or another iterable.
            score: The score that a box must pass, from 0 to 1.
            overlap: The most that a box may overlap a better one of its class, as intersection over
                union (IoU).

        Returns:
            The `Detections` of one picture, best first. A list or a folder gives a list of them.
            Another iterable gives an iterator over them, which overlaps its work as `stream` does.
        """
        with self._turns.take():
            loaded = self._require_network()
        return loaded.detect(x, score=score, overlap=overlap)

    def segment(self, x: Any) -> Any:
        """Find the class of each pixel of a picture, with a segmentation network.

        Args:
            x: One picture or several, as for `detect`.

        Returns:
            The `Mask` of one picture, or a list or an iterator of them, as for `detect`.
        """
        with self._turns.take():
            loaded = self._require_network()
        return loaded.segment(x)

    @property
    def report(self) -> Report:
        """What one sample of the last answer cost, in all and layer by layer.

        It is of this thread's last answer, or of any thread's if this one has had none.
        """
        if (loaded := self._loaded) is None:
            raise CnnaError("there is no report yet. Call predict(x) first.")
        return loaded.report

    def benchmark(
        self,
        x: Any = None,
        *,
        seconds: float = benchmark.SECONDS,
        log: Place | None = None,
        plot: Place | None = None,
        meter: meters.UsersMeter | None = None,
    ) -> Benchmark:
        """Measure the loaded network's speed and, on a board, its power.

        A board's idle power is read first, and then one batch after another is streamed. A
        simulator times a single batch by the core's cycles, and gives no power.

        Args:
            x: The samples to run, as for `predict`. By default they are random.
            seconds: How long to stream.
            log: A CSV file that gets a row for each reading, as the run goes.
            plot: A PNG file for a plot of the run. By default it lies beside the log.
            meter: A source of watts in place of the board's sensors: a function that returns
                watts, or the path of a Linux hwmon file, which holds microwatts.
        """
        with self._turns.take():
            loaded = self._require_network()
            return loaded.benchmark(x, seconds=seconds, log=log, plot=plot, meter=meter)

    def _meter(self, given: meters.UsersMeter | None) -> meters.Meter | str:
        if self._board is None:
            unread = " The meter was not read." if given is not None else ""
            return f"only a board's can be measured, and the backend is {self._backend}.{unread}"
        if given is not None:
            return meters.users(given)
        try:
            return sensors.find(self._board.overlay.power, self._board.pynq, system.ROOT)
        except meters.NoMeter as reason:
            return str(reason)

    def _require_network(self) -> Loaded:
        if self._backend == "board" and not self._cores:
            raise _closed()
        if self._loaded is None or self._loaded.closed:
            raise CnnaError("no network is loaded. Call load(network) first.")
        return self._loaded


def _closed() -> CnnaError:
    return CnnaError("this Accelerator is closed, or a newer one has the FPGA. Make a new one.")
