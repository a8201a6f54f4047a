"""Files for --config, of one core or of a sweep's space. What cnna takes must be what they say."""

from dataclasses import asdict
from pathlib import Path

from cnna.dse import space
from cnna.dse.plan import read_plan
from cnna.hardware import boards
from tests.fuzz import mutate, toml
from tests.fuzz.verdicts import expect, expect_equal, json_of

_BOARD = (toml.STORED / "board.toml").read_bytes()
_CORES = [toml.read(toml.STORED / name) for name in ("config.toml", "sweep/best.toml")]
_CORES = [core | {"board": "board.toml"} for core in _CORES]
_CORES += [
    {"board": name, **asdict(core)}
    for name in ("ultra96v2", "pynq-z2", "kv260")
    for core in boards.load(name).defaults.values()
]
_SPACE = toml.read(toml.STORED / "space.toml")
_SPACES = [
    _SPACE,
    _SPACE | {"board": "kv260", "plain": 0, "in_lanes": "4..8", "pumping": "0..1", "fusion": [1]},
    _SPACE | {"protection": "full"},
    _SPACE | {"activation_kib": "8,16", "dram_gbps": 2.0, "limits": {"uram": 0, "bram36": 40}},
]
_RANGES = ["1..2", "2..1", "0..8", "4..64:4", "1..1e308", "1e-320..1", "1..2:1e-320", "1..", "4,,8"]
_WORDS = [
    *mutate.words_in([_CORES, _SPACES]),
    *_RANGES,
    "on",
    "off",
    "..",
    "a\0.toml",
    "./board.toml",
]


def make(rng):
    name, seeds = rng.choice([("core.toml", _CORES), ("space.toml", _SPACES)])
    return {"board.toml": _BOARD, name: toml.document(rng, rng.choice(seeds), _WORDS)}


def judge():
    if Path("core.toml").exists():
        _judge_core()
    else:
        _judge_space()


def _judge_core():
    said = Path("core.toml").read_bytes()
    net = "version2/version2.cnna" if b"word_bits = 8" in said else "version1/version1.cnna"
    found = json_of("estimate", toml.STORED.parent / net, "--config", "core.toml")
    for key, value in toml.by_key(toml.read("core.toml")).items():
        if key == "board":
            expect_equal(_letters(found["board"]), _letters(Path(value).stem), "the board")
        elif key != "plain":
            expect_equal(found["config"][key], toml.setting(key, value), key)


def _judge_space():
    """As far as its points. To time them all would take too long, and reads no more of the file."""
    plan = read_plan("space.toml")
    board = boards.load(plan.board)
    space.check_values(board, plan)
    said = toml.by_key(toml.read("space.toml"))
    limits = {key: toml.number(value) for key, value in toml.by_key(said.pop("limits", {})).items()}
    expect_equal(plan.limits, limits, "the limits")
    for key, value in said.items():
        if key in ("objective", "until"):
            expect_equal(getattr(plan, key), value.strip().lower(), key)
        elif key in ("finalists", "plain"):
            expect_equal(getattr(plan, key), toml.number(value), key)
        elif key != "board":
            _check_values(key, plan.values[key], value)
    for point in space.make_points(board, plan, plan.values.get("word_bits", [16])):
        inside = all(getattr(point.config, key) in values for key, values in plan.values.items())
        expect(inside or not point.candidate, f"{point.config} is outside the ranges")


def _check_values(key, found, said):
    """Each value and each end of a range is there, and nothing else but what lies in a range."""
    parts = said if isinstance(said, list) else [said]
    items = [item for part in parts for item in str(part).split(",")]
    if key == "protection":
        expect_equal(set(found), {toml.setting(key, item) for item in items}, key)
        return
    spans = [[toml.number(end) for end in it.partition(":")[0].split("..")] for it in items]
    expect(all(end in found for span in spans for end in span), f"{key} lacks one of {said}")
    for value in found:
        inside = any(span[0] - 1e-6 <= value <= span[-1] + 1e-6 for span in spans)
        expect(inside, f"{key} has {value}, which is not in {said}")


def _letters(name):
    return "".join(filter(str.isalnum, name.lower()))
