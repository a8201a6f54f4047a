"""Finds the reads in a program that could overtake the STORE of their words.

It works from the packed instructions, word by word, and shares nothing with the compiler.
"""

import numpy as np

from cnna.hardware import isa

_SEGMENT_SPAN = 1 << 32


def instructions(program, run):
    code = run.linked([n * _SEGMENT_SPAN for n in range(len(program.segments))])
    return [isa.INSTRUCTIONS[one[0]].unpack(one.tobytes()) for one in code.reshape(-1, 64)]


def races(code, config):
    """The positions of such reads, and of those of the scratchpad that no STORE has written."""
    writers = {True: {}, False: {}}  # for each memory: by word, the number of its latest STORE
    stored = {True: 0, False: 0}
    complete, found = {}, []

    def read(position, one, address, on_chip):
        key = one["opcode"], on_chip
        if one["after"]:
            complete[key] = max(complete.get(key, 0), stored[on_chip] + 1 - one["after"])
        never = np.inf if on_chip else 0
        latest = max(writers[on_chip].get(word, never) for word in words(one, address, on_chip))
        if latest > complete.get(key, 0):
            found.append(position)

    def words(one, address, on_chip):
        planes, rows, columns = np.ogrid[: one["planes"], : one["rows"], : one["columns"]]
        within = rows * one["row_stride"] // config.word_bytes + columns
        if not on_chip:
            firsts = (address + planes * one["plane_stride"]) // config.word_bytes
            return (firsts + within).ravel().tolist()
        place = isa.PLACE.unpack(address.to_bytes(8, "little"))
        assert one["rows"] == 1 or one["row_stride"] <= place["words"] * config.word_bytes
        assert place["ring"] + one["planes"] * place["words"] <= config.scratchpad_words
        firsts = place["ring"] + planes * place["words"]
        return (firsts + (place["first"] + within) % place["words"]).ravel().tolist()

    for position, one in enumerate(code):
        opcode = one["opcode"]
        if opcode == isa.Opcode.LOAD:
            read(position, one, one["source"], bool(one["on_chip"]))
        elif opcode == isa.Opcode.STORE:
            if one["add_residual"]:
                read(position, one, one["residual"], bool(one["residual_on_chip"]))
            on_chip = bool(one["on_chip"])
            stored[on_chip] += 1
            written = words(one, one["target"], on_chip)
            writers[on_chip].update(dict.fromkeys(written, stored[on_chip]))
        elif opcode == isa.Opcode.FENCE:
            readers = isa.Opcode.LOAD, isa.Opcode.STORE
            complete = {(reader, chip): stored[chip] for reader in readers for chip in stored}
    return found
