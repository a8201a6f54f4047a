from pathlib import Path

import numpy as np
import pytest

from cnna.hardware import isa
from cnna.hardware.generate import GENERATED

RECORDS = {record.name: record for record in (*isa.INSTRUCTIONS.values(), *isa.RECORDS)}


@pytest.mark.parametrize("path", GENERATED)
def test_generated_files_are_current(path):
    text = (Path(__file__).parents[2] / path).read_text(encoding="utf-8")
    assert text == GENERATED[path](), "run `python -m cnna.hardware.generate`"


@pytest.mark.parametrize("name", RECORDS)
def test_each_field_holds_its_extremes_and_disturbs_no_other(name):
    record = RECORDS[name]
    blank = record.unpack(record.pack())
    for field in record.fields:
        extremes = (0, 0xFFFF) if field.kind is isa.Kind.WRAPPING else field.limits
        for value in extremes:
            assert record.unpack(record.pack(**{field.name: value})) == blank | {field.name: value}


@pytest.mark.parametrize("columns", [0, 65537])
def test_a_value_that_does_not_fit_is_never_cut(columns):
    with pytest.raises(ValueError, match="load.columns"):
        isa.LOAD.pack(columns=columns)


def test_numpy_integers_pack_as_pythons_do():
    assert isa.COMPUTE.pack(stride_x=np.int64(2), y=np.int32(-1)) == isa.COMPUTE.pack(
        stride_x=2, y=-1
    )


def test_the_query_is_the_same_for_every_core():
    expected = bytes([5, 0, 0, 0, 0, 0, 0, 0, 0x40, 0, 0, 0, 8]).ljust(64, b"\0")
    assert isa.QUERY.pack(opcode=isa.Opcode.QUERY, target=0x8_0000_0040) == expected
