"""When each map is alive, and where it can lie beside the others that are alive then."""

from collections.abc import Iterable

from cnna.hardware.symbols import Symbol


def lives(steps: Iterable[Iterable[Symbol]]) -> dict[Symbol, range]:
    """Each step touches some maps. A map lives from the first step that touches it to the last."""
    found: dict[Symbol, range] = {}
    for position, touched in enumerate(steps):
        for symbol in touched:
            first = found[symbol].start if symbol in found else position
            found[symbol] = range(first, position + 1)
    return found


def first_gap(taken: Iterable[tuple[int, int]], size: int) -> int:
    """The lowest place with room for `size`. Each span that is `taken` has a start and an end."""
    place = 0
    for start, end in sorted(taken):
        if start < place + size:
            place = max(place, end)
    return place
