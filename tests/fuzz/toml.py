"""Writing any tree as TOML, and an oracle's own reading of settings."""

import json
import re
from pathlib import Path

from cnna.hardware.toml_files import tomllib
from tests.fuzz import mutate
from tests.fuzz.verdicts import text_of

ROOT = Path(__file__).resolve().parents[2]
STORED = ROOT / "tests/stored/version1"
_SWITCHES = {"false": 0, "off": 0, "no": 0, "true": 1, "on": 1, "yes": 1}


def write(tree, heading=()):
    if not isinstance(tree, dict):
        return _inline(tree)
    tables = {key: value for key, value in tree.items() if isinstance(value, dict)}
    lines = [f"[{'.'.join(map(_key, heading))}]"] if heading else []
    lines += [f"{_key(key)} = {_inline(value)}" for key, value in tree.items() if key not in tables]
    return "\n".join([*lines, *(write(table, (*heading, key)) for key, table in tables.items())])


def document(rng, tree, words):
    text = mutate.document(rng, tree, write, words)
    if rng.random() < 0.01:  # dots make tables, which nest deeper than brackets can
        return text.replace(b" =", b".a" * rng.choice([50, 2000, 30_000]) + b" =", 1)
    return text


def read(path):
    return tomllib.loads(text_of(Path(path).read_bytes()).replace("\N{NO-BREAK SPACE}", " "))


def by_key(table):
    """Keys may have capitals and dashes."""
    return {key.strip().lower().replace("-", "_"): value for key, value in table.items()}


def number(value):
    word = str(value).strip().lower().removesuffix(".0")
    return float(_SWITCHES.get(word, value))


def setting(key, value):
    return str(value).strip().lower() if key == "protection" else number(value)


def _key(key):
    return key if re.fullmatch(r"[\w-]+", key, re.ASCII) else json.dumps(key)


def _inline(value):
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_key(key)} = {_inline(each)}' for key, each in value.items())}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(_inline, value))}]"
    if value is None:
        return "1979-05-27"  # TOML has no null, but it has dates
    return repr(value) if isinstance(value, float) else json.dumps(value)
