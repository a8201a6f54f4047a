"""Changes to bytes, to text, and to trees of values such as JSON and TOML hold."""

import copy
import json
import math
import re

INTEGERS = [0, 1, -1, 2, -2, 3, 4, 5, 7, 8, 16, 17, 64, 127, 128, -128, 255, 256, 1000]
INTEGERS += [2**bits + step for bits in (15, 16, 24, 31, 32, 53, 63, 64) for step in (-1, 0, 1)]
INTEGERS += [-(2**31), -(2**63), 10**30, 10**400]
REALS = [0.0, -0.0, 0.5, -0.5, 1.0, 1.5, 1e-9, 1e-40, 5e-324, 1e9, 3e38, 1e300, 1.7e308, -1e300]
REALS += [math.nan, math.inf, -math.inf]
TEXTS = ["", " ", "x", "0", "-1", "1e999", "nan", "true", "None", "\0", "a\0b", "a\nb", "\x1b[2J"]
TEXTS += ["..", "/", "a/b", "{0}", "%s", "<b>", "\u00e9", "\u00b2", "\u0663", "\ud800", "x" * 300]
_ENCODINGS = ["utf-8-sig", "utf-16", "utf-32", "windows-1252"]
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def times(rng):
    """How many changes to make. Each further one makes it likelier that an early check refuses."""
    return range(rng.choice([1, 1, 1, 1, 2, 2, 3, 5]))


def in_bytes(rng, data):
    data = bytearray(data)
    for _ in times(rng):
        at, length = rng.randrange(len(data) + 1), rng.choice([1, 1, 2, 4, 8, 64])
        match rng.randrange(8):
            case 0 | 1 | 2 if at < len(data):
                data[at] ^= 1 << rng.randrange(8)
            case 3 | 4:
                width = rng.choice([1, 2, 4, 8])
                at -= at % width
                data[at : at + width] = (rng.choice(INTEGERS) % 256**width).to_bytes(
                    width, "little"
                )
            case 5:
                data[at : at + rng.choice([0, length])] = rng.randbytes(length)
            case 6:
                del data[at : rng.choice([at + length, at + length, None])]
            case _:
                start = rng.randrange(len(data) + 1)
                data[at:at] = data[start : start + length]
    return bytes(data)


def in_text(rng, text, words=()):
    """`words` mean something to the parser."""
    for _ in times(rng):
        lines, numbers = text.split("\n"), list(_NUMBER.finditer(text))
        line, other, at = *rng.choices(range(len(lines)), k=2), rng.randrange(len(text) + 1)
        word = rng.choice([*words, *"\"'[]{},;:=#. \t\n", rng.choice(TEXTS)])
        match rng.randrange(8):
            case 0:
                del lines[line]
            case 1:
                lines.insert(other, lines[line])
            case 2:
                lines[line], lines[other] = lines[other], lines[line]
            case 3 | 4 if numbers:
                found = rng.choice(numbers)
                new = number(rng, (float if found[1] else int)(found[0][:99]))
                new = rng.choice(
                    [new] * 20 + ["9" * 5000, "0x" + "f" * 5000, "[" * 300 + "]" * 300]
                )
                lines = [f"{text[: found.start()]}{new}{text[found.end() :]}"]
            case 5:  # a long run shows a search that takes quadratic time, and deep nesting
                lines = [text[:at] + word[:8] * rng.choice([2, 3, 40, 1500, 30_000]) + text[at:]]
            case _:
                lines = [text[:at] + word + text[at + rng.randrange(3) :]]
        text = "\n".join(lines)
    return text


def saved(rng, text):
    """As some editor would."""
    if rng.random() < 0.9:
        return text.encode(errors="replace")
    text = text.replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    return text.encode(rng.choice(_ENCODINGS), errors="replace")


def number(rng, old):
    if rng.random() < 0.5 and abs(old) < 1e300:
        return rng.choice([old + 1, old - 1, old * 2, type(old)(old / 2), -old, old * 1024])
    return rng.choice(INTEGERS if (rng.random() < 0.85) == isinstance(old, int) else REALS)


def value(rng, old, words=()):
    """Mostly another of its type."""
    if rng.random() < 0.7:
        if isinstance(old, bool):
            return not old
        if isinstance(old, int | float):
            return number(rng, old)
        if isinstance(old, str):
            return rng.choice([rng.choice(TEXTS), old.upper(), *rng.choices(words or TEXTS, k=4)])
        if isinstance(old, list) and old:
            return rng.choice([old[::-1], old[1:], old[:-1], old + old[-1:], old * 2, old[0]])
    others = [rng.choice(each) for each in (INTEGERS, REALS, TEXTS, words or TEXTS)]
    return rng.choice([*others, None, True, False, [], {}, [old], {"x": old}, str(old)[:99]])


def in_tree(rng, tree, words=()):
    """A changed copy. A value may also become one that its key has elsewhere."""
    top = [copy.deepcopy(tree)]
    for _ in times(rng):
        places = list(_places(top))
        if not places:
            return {}
        home, key = rng.choice(places)
        kin = [other[key] for other, name in places if name == key]
        match rng.randrange(10):
            case 0:
                del home[key]
            case 1 if isinstance(home, list):
                home.insert(rng.randrange(len(home)), copy.deepcopy(home[key]))
            case 1:
                name = rng.choice(
                    [key.upper(), rng.choice(TEXTS), *rng.choices(words or TEXTS, k=4)]
                )
                home[name] = home.pop(key) if rng.random() < 0.5 else copy.deepcopy(home[key])
            case 2 | 3 if len(kin) > 1:
                home[key] = copy.deepcopy(rng.choice(kin))
            case _:
                home[key] = copy.deepcopy(value(rng, home[key], words))
    return top[0] if top else {}


def words_in(tree):
    """Its keys and texts."""
    found = (each for home, key in _places([tree]) for each in (key, home[key]))
    return sorted({each for each in found if isinstance(each, str)})


def document(rng, tree, write=json.dumps, words=()):
    """A file of the tree, changed in its values, in its text or in its bytes."""
    match rng.randrange(10):
        case 0:
            return in_bytes(rng, write(tree).encode(errors="replace"))
        case 1 | 2:
            return saved(rng, in_text(rng, write(tree), words))
    return saved(rng, write(in_tree(rng, tree, words)))


def _places(home):
    for key in home if isinstance(home, dict) else range(len(home)):
        yield home, key
        if isinstance(home[key], dict | list):
            yield from _places(home[key])
