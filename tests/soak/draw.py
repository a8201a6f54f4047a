"""Seeded cases, from the steps of all the generators."""

import math

import numpy as np

from cnna.compiler import Compilation
from cnna.graph import Format
from cnna.hardware.capabilities import Capability
from cnna.runtime.accelerator import MAX_BATCH
from tests import random_chains, random_networks, random_stems
from tests.builder import same
from tests.random_chains import _few
from tests.random_networks import _activation, _head, _pick, _same_size
from tests.soak import steps
from tests.soak.case import INPUT, Case, Recorder, sources
from tests.soak.configs import with_random_timing

_MOST_VALUES = 12_000  # of a map that further steps build on
_LONGEST = 70_000
_MOST_RTL_WORK = 4e8  # cycles times multipliers: a few seconds
_OTHER_LOGIC = 256  # takes as long to simulate as so many multipliers
# What the first release's core does not have. Every core since has counters and reports errors.
_LACKING = [each.name for each in Capability if each.bit and each.bit >= Capability.GATING.bit]


def random_case(seed, number, core, backend):
    rng = np.random.default_rng([seed, number, *backend.encode()])
    while True:
        case = _any_case(rng, core, backend)
        if backend != "rtl" or _is_short(case):
            return case


def _is_short(case):
    """Verilator's time grows with the array, and a run that is only long must not count as hung."""
    graph = case.network()[0].graph
    try:
        starts = Compilation(graph, case.config, batch=case.batch).tiled_starts
    except Exception:
        return True  # for its trial to report
    cycles = sum(one.cycles for start in starts for job in start.jobs for one in job.passes)
    return cycles * (case.config.multipliers + _OTHER_LOGIC) <= _MOST_RTL_WORK


def _any_case(rng, core, backend):
    # The RTL would take minutes to wait for the slowest DRAM.
    config = with_random_timing(core, rng, extreme=backend == "csim" and rng.random() < 0.05)
    bits = _pick(rng, 8, config.word_bits, config.word_bits, rng.integers(2, config.word_bits + 1))
    integer_bits = int(_pick(rng, 2, 2, rng.integers(1, bits + 1)))
    b = Recorder(rng, Format(integer_bits, int(bits) - integer_bits))
    options = _pick(rng, *(kind for kind, share in _SHARES.items() for _ in range(share)))(b)
    batch = options.get("batch") or _pick(rng, 1, 1, 1, 2, 2, 3)
    options |= {
        "batch": batch,
        "samples": _pick(rng, batch, batch, batch + 1, max(batch - 1, 1)),
        "varied": rng.random() < 0.6,
        "keep_all": rng.random() < 0.25,
        "band_rows": int(rng.integers(1, 8)) * (config.fusion and rng.random() < 0.5),
        "lacking": _pick(rng, *_LACKING) if rng.random() < 0.06 else "",
    }
    if rng.random() < 0.2:
        options["page_bytes"] = 128 << int(rng.integers(8))
        options["spare_bytes"] = _pick(rng, 0, 4096 << int(rng.integers(4)))
    outputs = _outputs(b)
    if sum(call["make"] == INPUT for call in b.calls) > 1:
        options["picture"] = ""
    return Case(backend, config, str(b.fmt), b.calls, outputs, **options)


def _grown(b, t, choices, count, *, astray=0.0):
    """Each step goes on from the last, or if it goes `astray` from any earlier tensor."""
    for _ in range(count):
        if b.rng.random() < astray:
            t = _pick(b.rng, *steps.readable(b))
        if math.prod(b.shape(t)) <= _MOST_VALUES:
            t = _pick(b.rng, *choices)(b, t)
    return t


def _small_input(b):
    rows, columns = (_pick(b.rng, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13) for _ in range(2))
    size = _pick(b.rng, *[(rows, columns)] * 8, (1, 20 * columns + rows), (10 * rows + columns, 1))
    return b.add_input((_pick(b.rng, 1, 2, 3, 4, 5, 8, 11, 16, 19, 33), *size))


def _awkward(b):
    _head(b, _grown(b, _small_input(b), random_networks._STEPS, b.rng.integers(1, 4)))
    return {}


def _tall(b):
    t = b.add_input((_few(b), int(b.rng.integers(12, 45)), int(b.rng.integers(1, 8))))
    choices = random_chains._STEPS * 2 + steps.STEPS
    _grown(b, t, choices, b.rng.integers(2, 5), astray=0.1)
    return {}


def _tangled(b):
    _grown(b, _small_input(b), steps.STEPS, b.rng.integers(2, 8), astray=0.3)
    return {}


def _single(b):
    _grown(b, _small_input(b), steps.STEPS, 1)
    return {}


def _stem(b):
    window, size = random_stems.window_and_size(b.rng)
    if b.rng.random() < 0.3:
        t = b.add_input((3, *b.rng.integers(1, 24, 2)))
        t = _pick(b.rng, steps.any_conv, steps.any_pool_in_drain)(b, t)
    else:
        channels = _few(b)
        t = b.conv(b.add_input((3, *size)), channels, window, **_activation(b, channels))
    _grown(b, t, random_chains._STEPS, b.rng.integers(3))
    return {"picture": _pick(b.rng, "rgb", "bgr"), "eager_frames": b.rng.random() < 0.8}


def _far(b):
    """A thin map so long, and windows so wide, that sizes pass the instructions' 16-bit fields."""
    axis, picture = int(b.rng.integers(2)), b.rng.random() < 0.25
    size = [_pick(b.rng, 1, 1, 2), _pick(b.rng, steps.up_to(b, _LONGEST), _LONGEST)]
    t = b.add_input((3 if picture else _pick(b.rng, 1, 2, 5), *size[:: 2 * axis - 1]))
    t = _pick(b.rng, *steps.FAR[: 1 if picture else None])(b, t, axis)
    _grown(b, t, steps.STEPS, b.rng.integers(2))
    return {"picture": "rgb" * picture, "eager_frames": picture}


def _many_channels(b):
    t = b.add_input((steps.up_to(b, 2000), *b.rng.integers(1, 4, 2)))
    _grown(b, b.depthwise(t, same(3)), steps.STEPS, b.rng.integers(2))
    return {}


def _many_samples(b):
    t = b.add_input((_few(b), *b.rng.integers(1, 4, 2)))
    _grown(b, t, (*steps.STEPS, _dense), b.rng.integers(1, 3))
    return {"batch": steps.up_to(b, MAX_BATCH)}


def _many_layers(b):
    """More than a chain takes, and more STOREs than a wait counts back."""
    trunk = [b.add_input((_pick(b.rng, 2, 4), int(b.rng.integers(2, 14)), 2))]
    for _ in range(b.rng.integers(16, 32)):
        residual = _pick(b.rng, None, trunk[-1], _pick(b.rng, *trunk))
        trunk.append(_same_size(b, trunk[-1], b.shape(trunk[0])[0], residual=residual))
    return {}


def _dense(b, t):
    return b.dense(t, _few(b))


_SHARES = {
    **dict.fromkeys((_awkward, _tall, _tangled), 14),
    **dict.fromkeys((_single, _stem, _far), 6),
    **dict.fromkeys((_many_channels, _many_samples, _many_layers), 1),
}


def _outputs(b):
    """Nearly all that no layer reads, and perhaps any other: even an input, or one again."""
    if b.calls[-1]["make"] != INPUT and b.rng.random() < 0.3:
        b.widened()
    read = {name for call in b.calls for name in sources(call)}
    *earlier, last = b.shapes
    outputs = [last, *(name for name in earlier if name not in read and b.rng.random() < 0.9)]
    return outputs + [_pick(b.rng, *b.shapes)] * (b.rng.random() < 0.3)
