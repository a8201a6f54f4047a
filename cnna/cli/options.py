"""Arguments that several commands share."""

from __future__ import annotations

import argparse
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from cnna.cli import text
from cnna.data import pictures, read_data_for
from cnna.errors import CnnaError
from cnna.graph import Format
from cnna.hardware import boards, settings, values
from cnna.hardware.config import Config
from cnna.network import Network
from cnna.runtime import Accelerator
from cnna.runtime.accelerator import MAX_BATCH


def add_backend(parser: argparse.ArgumentParser) -> None:
    """What `accelerator` needs, beside `add_hardware`."""
    parser.add_argument(
        "--backend",
        metavar="B",
        type=str.lower,
        help="board, the FPGA (the default on a board); ref, the exact NumPy reference (the "
        "default elsewhere); csim, the HLS core in SystemC; or rtl, the SystemVerilog core",
    )
    add_bitstream(parser, "the overlay to run on (default: $CNNA_BITSTREAM, or ./cnna.bit)")
    parser.add_argument(
        "--batch",
        metavar="N",
        type=int,
        default=1,
        help="how many samples the core takes at once; they share the reading of the dense "
        "layers' weights (default: %(default)s)",
    )
    parser.add_argument(
        "--pool",
        metavar="MIB",
        type=float,
        help="the most contiguous memory to use; weights that do not fit are paged "
        "(default: all of a board's, and no limit on a simulator)",
    )


def add_bitstream(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument("--bitstream", metavar="FILE.bit", help=purpose)


def add_lower_clock(parser: argparse.ArgumentParser) -> None:
    """For a command that loads an overlay, and takes no other hardware."""
    parser.add_argument(
        "--set",
        metavar="clock_mhz=MHZ",
        type=key_and_value,
        action="append",
        default=[],
        help="load the overlay at a lower clock than it was timed for",
    )


def lower_clock(args: argparse.Namespace) -> dict[str, Any]:
    return values.settings_from(dict(args.set))


@contextmanager
def accelerator(args: argparse.Namespace, net: Network) -> Iterator[Accelerator]:
    """With `net` loaded."""
    chosen = {"board": args.board, "config": args.config, "overrides": dict(args.set)}
    with (
        signals_as_interrupts(),
        Accelerator(args.bitstream, backend=args.backend, **chosen) as opened,
    ):
        opened.load(net, batch=args.batch, pool_mib=args.pool)
        yield opened


@contextmanager
def signals_as_interrupts() -> Iterator[None]:
    """A kill or a lost terminal acts as Ctrl-C, so that the core is stopped."""
    with ExitStack() as stack:
        for name in ("SIGTERM", "SIGHUP"):
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) == signal.SIG_DFL:  # not so under nohup
                with suppress(ValueError):  # only the main thread may
                    signal.signal(number, signal.default_int_handler)
                    stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


def add_compiling(parser: argparse.ArgumentParser) -> None:
    """What a command needs to compile a network without running it."""
    parser.add_argument("net", metavar="NET", help="a .cnna file")
    parser.add_argument(
        "--batch",
        metavar="N",
        type=int,
        default=1,
        help="how many samples the core takes at once (default: %(default)s)",
    )
    add_hardware(parser)


def batch(args: argparse.Namespace) -> int:
    if not 1 <= args.batch <= MAX_BATCH:
        raise CnnaError(f"--batch {args.batch} is not possible. Use 1 to {MAX_BATCH}.")
    return args.batch


def add_word_size(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--format",
        help="the networks' format, which sets the word size (default: that of --config, or q2.14)",
    )


def core_to_make(args: argparse.Namespace, **defaults: int) -> tuple[boards.Board, Config]:
    """What `add_word_size` and `add_hardware` collected, over any `defaults` of the command's."""
    bits = None if args.format is None else Format.parse(args.format).word_bits
    board, config = board_and_config(args, bits, **defaults)
    if bits and bits != config.word_bits:
        raise CnnaError(
            f"--format {args.format} asks for a core of {bits} bits, but --config or --set has "
            f"word_bits = {config.word_bits}. Leave one out; the wider core runs both formats."
        )
    return board, config


def add_board(group: argparse._ArgumentGroup) -> None:
    group.add_argument(
        "--board",
        metavar="NAME",
        help="one of `cnna boards`, or a board file "
        f"(default: that of --config, or {boards.DEFAULT_BOARD})",
    )


def add_hardware(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("hardware")
    add_board(group)
    group.add_argument(
        "--config",
        metavar="FILE.toml",
        help="a file of settings, which change the board's plain core unless it says plain = 0",
    )
    group.add_argument(
        "--set",
        metavar="KEY=VALUE",
        type=key_and_value,
        action="append",
        default=[],
        help="one more setting, such as in_lanes=8; repeatable; `cnna boards NAME` lists the keys",
    )


def hardware(args: argparse.Namespace) -> dict[str, Any]:
    """What `add_hardware` collected, as keywords of `Accelerator`."""
    board, changes = settings.gather(args.board, args.config, dict(args.set))
    return {"board": board, "overrides": changes}


def board_and_config(
    args: argparse.Namespace, bits: int | None, **defaults: int
) -> tuple[boards.Board, Config]:
    """What `add_hardware` collected, for a network with words of `bits`, or for none."""
    chosen = hardware(args)
    chosen["overrides"] = defaults | chosen["overrides"]
    return boards.load(chosen["board"]), settings.resolve(bits, **chosen)


def add_workers(parser: argparse.ArgumentParser) -> None:
    where = parser.add_argument_group("where to run").add_mutually_exclusive_group()
    where.add_argument(
        "--jobs", metavar="N", type=int, help="how many processes run at once (default: one a core)"
    )
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler"
    )


def jobs(args: argparse.Namespace) -> int | None:
    if args.jobs is not None and args.jobs < 1:
        raise CnnaError(f"--jobs {args.jobs} would run nothing. Use 1 or more.")
    count: int | None = args.jobs
    return count


def samples(args: argparse.Namespace, net: Network) -> dict[str, np.ndarray]:
    """At most `--samples` of the inputs, as the RTL takes them: pictures stay as uint8 pixels."""
    if args.samples is not None and args.samples < 1:
        raise CnnaError(f"--samples {args.samples} leaves nothing to run. Use 1 or more.")
    data = read_data_for(net, args.inputs)
    text.warn(data.notes)
    picture = net.graph.picture
    frames = pictures.as_pixels(data, net.preprocessing if picture else None)
    x = frames.array(args.samples)
    are_pixels = frames is not data and x.dtype == np.uint8
    return {picture.tensor: x} if picture and are_pixels else net.encode(x)


def key_and_value(typed: str) -> tuple[str, str]:
    key, equals, value = typed.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{typed!r} is not KEY=VALUE: it has no equals sign")
    return key, value
