"""Board files. `cnna boards` must show what the file says, and the board must be of use."""

import zlib
from pathlib import Path

from tests.fuzz import mutate, toml
from tests.fuzz.verdicts import command, expect_equal, json_of

_SHIPPED = sorted((toml.ROOT / "boards").glob("*.toml"))
_SEEDS = [
    toml.read(path) for path in (*_SHIPPED, toml.STORED / "board.toml", toml.STORED / "like.toml")
]
_WORDS = [*mutate.words_in(_SEEDS), *(path.stem for path in _SHIPPED)]
_USES = [
    ("boards", "mine.toml"),
    ("estimate", toml.STORED / "version1.cnna", "--board", "mine.toml"),
    ("build", "--board", "mine.toml", "--scripts-only", "-o", "overlay"),
]


def make(rng):
    return {"mine.toml": toml.document(rng, rng.choice(_SEEDS), _WORDS)}


def judge():
    (board,) = json_of("boards", "mine.toml")["boards"]
    said = toml.read("mine.toml")
    expect_equal(board["title"], said.get("title", "mine"), "the title")
    for table in ("chip", "ports", "dram", "power"):
        for key, value in said.get(table, {}).items():
            found = board[table][key]
            wanted = value if isinstance(found, str | list) else toml.number(value)
            expect_equal(found, wanted, f"{table}.{key}")
    for table, cores in (("defaults", "plain"), ("fast", "defaults")):
        for bits, settings in said.get(table, {}).items():
            for key, value in toml.by_key(settings).items():
                if key != "gating":  # a core goes without gates if the chip has no room for them
                    expect_equal(
                        board[cores][bits][key], toml.setting(key, value), f"{table}.{key}"
                    )
    command(*_USES[zlib.crc32(Path("mine.toml").read_bytes()) % len(_USES)])
