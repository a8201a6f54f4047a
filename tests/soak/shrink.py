"""Cuts a failing case down, one greedy change after another, for as long as it fails alike."""

import json
from contextlib import suppress
from dataclasses import replace

from cnna.errors import CnnaError
from cnna.graph import Format
from cnna.hardware.config import _REAL_RANGES
from tests.cores import CONFIGS
from tests.soak.case import INPUT, Case, defaults, sources, with_sources
from tests.soak.configs import CIRCUIT, least

CIRCUITS = 12
_LABELS = ("name", "make", "seed")
_SIZES = ("shape", "window", "factor", "counted_pads")  # any other list is a table
_USUAL_FORMATS = {8: "q2.6", 16: "q2.14"}
_USUAL_TIMING = {key: getattr(CONFIGS["4x8"], key) for key in _REAL_RANGES}


def shrunk(case, fails, *, trials=2000, circuits=CIRCUITS):
    """Asks `fails` about at most `trials` legal cases. Each new circuit takes a simulator's build,
    so at most `circuits` are tried beyond the test suite's.
    """
    search = _Search(case, fails, trials)
    on_this_circuit = (_fewer_outputs, _fewer_layers, _plainer_runs, _fewer_options, _smaller)
    search.settle(*on_this_circuit)
    # On a core of the suite, a regression test costs no build.
    if not any(_circuit(search.best.config) == _circuit(each) for each in CONFIGS.values()):
        if not search.improves(_on_the_suites_cores):
            search.trials, rest = circuits, search.trials
            search.settle(_plainer_circuits)
            search.trials = rest
        search.settle(*on_this_circuit)
    return search.best


class _Search:
    def __init__(self, case, fails, trials):
        self.best, self.trials, self._fails, self._tried = case, trials, fails, {case.as_json()}

    def settle(self, *changes):
        improved = True
        while improved:
            improved = False
            for change in changes:
                while self.improves(change):
                    improved = True

    def improves(self, change):
        for case in change(self.best):
            text = case.as_json()
            if self.trials > 0 and text not in self._tried:
                self._tried.add(text)
                if not _is_legal(case):
                    continue
                self.trials -= 1
                if self._fails(case):
                    self.best = case
                    return True
        return False


def _is_legal(case):
    """A change need not know what fits together: the builder and the graph's checks do."""
    try:
        case.network()
    except Exception:
        return False
    return Format.parse(case.format).bits <= case.config.word_bits


def _pruned(case, **changes):
    """With only the calls that its outputs need."""
    case = replace(case, **changes)
    needed, calls = set(case.outputs), []
    for call in reversed(case.calls):
        if call["name"] in needed:
            needed.update(sources(call))
            calls.insert(0, call)
    return replace(case, calls=calls)


def _fewer_outputs(case):
    for call in case.calls:
        cut = _pruned(case, outputs=[call["name"]])
        if len(cut.calls) < len(case.calls) or len(case.outputs) > 1:
            yield cut
    for position in range(len(case.outputs)):
        yield replace(case, outputs=_without(case.outputs, position))


def _fewer_layers(case):
    """The readers of a tensor get a new input instead, or one of the tensors that it is made of."""
    shapes = case.shapes()
    for position, call in reversed(list(enumerate(case.calls))):
        name, others = call["name"], _without(case.calls, position)
        yield replace(case, calls=others, outputs=[each for each in case.outputs if each != name])
        if call["make"] != INPUT:
            fresh = {"name": name, "make": INPUT, "seed": call["seed"], "shape": [*shapes[name]]}
            yield _pruned(case, calls=[*others[:position], fresh, *others[position:]])
        for source in sources(call):

            def rename(each, name=name, source=source):
                return source if each == name else each

            calls = [with_sources(each, rename) for each in others]
            yield replace(case, calls=calls, outputs=list(map(rename, case.outputs)))


def _plainer_runs(case):
    for key, usual in defaults(Case).items():
        yield replace(case, **{key: usual})
    yield replace(case, format=_USUAL_FORMATS[Format.parse(case.format).word_bits])
    yield replace(case, config=replace(case.config, **_USUAL_TIMING))


def _fewer_options(case):
    for position, call in enumerate(case.calls):
        for simpler in _with_a_key_less(call):
            yield replace(
                case, calls=[*case.calls[:position], simpler, *case.calls[position + 1 :]]
            )


def _with_a_key_less(table):
    for key, value in table.items():
        if key not in _LABELS:
            yield {other: each for other, each in table.items() if other != key}
        if isinstance(value, dict):
            yield from (table | {key: each} for each in _with_a_key_less(value))


def _smaller(case):
    """Sizes often must agree, as channels and groups do. So first all equal ones shrink at once."""
    places = list(_places(case.calls))
    for size in sorted({size for _, size in places}, reverse=True):
        alike = [path for path, each in places if each == size]
        channels = [path for path in alike if path[1] not in _SIZES or path[1:] == ("shape", 0)]
        sides = [path for path in alike if path not in channels]
        for paths in (alike, channels, sides, *([path] for path in alike)):
            for smaller in _below(size):
                calls = json.loads(json.dumps(case.calls))
                for *way, last in reversed(paths):  # a list's entries before the list
                    owner = calls
                    for key in way:
                        owner = owner[key]
                    is_list = isinstance(owner[last], list)
                    owner[last] = owner[last][:smaller] if is_list else smaller
                yield replace(case, calls=calls)


def _below(size):
    """From the boldest on, so that a threshold is reached by halving."""
    return sorted({min(1, size - 1), *(size - max(size >> n, 1) for n in range(1, 18))})


def _places(calls):
    """The way to each positive size: a count, a side, a step or the length of a table."""

    def within(value, path, is_table):
        if isinstance(value, dict):
            for key in (key for key in value if key not in _LABELS):
                yield from within(value[key], (*path, key), key not in _SIZES and is_table)
        elif isinstance(value, list):
            if is_table:
                yield path, len(value)
            for position, each in enumerate(value):
                if isinstance(each, list) or not is_table:
                    yield from within(each, (*path, position), is_table)
        elif type(value) is int and value > 0:
            yield path, value

    for position, call in enumerate(calls):
        yield from within(call, (position,), True)


def _on_the_suites_cores(case):
    for config in sorted(CONFIGS.values(), key=lambda config: config.multipliers):
        yield replace(case, config=config)


def _plainer_circuits(case):
    for key in CIRCUIT:
        power_below = (1 << max(getattr(case.config, key) - 1, 0).bit_length()) // 2
        for smaller in (least(key), max(power_below, least(key))):
            with suppress(CnnaError):
                yield replace(case, config=replace(case.config, **{key: smaller}))


def _circuit(config):
    return [getattr(config, key) for key in CIRCUIT]


def _without(items, position):
    return items[:position] + items[position + 1 :]
