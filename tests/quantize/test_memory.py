"""Export holds the samples and one layer's maps, and little else. bench/large_maps.py has the
full size, and counts onnxruntime's memory too, which is not traced here."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image

import cnna
from tests.large_models import NAMES, large_model

SIDE = 400
MAP_BYTES = 4 * SIDE * SIDE * 4


@pytest.mark.parametrize(("name", "format"), [*((n, "q2.14") for n in NAMES), ("chain", "q2.6")])
def test_export_takes_a_few_times_the_largest_map(name, format, tmp_path, monkeypatch):
    pixels = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(tmp_path / "picture.png")

    def export(side):
        shape = (3, side, side)
        model = large_model(name)
        return cnna.export(model, tmp_path, format, preprocessing="unit", input_shape=shape)

    export(8)  # imports take memory too
    whole = export(SIDE)
    monkeypatch.setattr("cnna.graph.pieces.MOST_VALUES", MAP_BYTES // 128)  # as at the limit
    tracemalloc.start()
    try:
        in_pieces = export(SIDE)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # A move on the host holds its integers and their real values, beside both graphs' results.
    assert peak < (4.4 if name == "pixel_shuffle" else 3.8) * MAP_BYTES
    assert [layer.op for layer in in_pieces.graph.layers] == [n.op for n in whole.graph.layers]
    expected = whole.provenance["quality"]["snr_db"]
    assert in_pieces.provenance["quality"]["snr_db"] == pytest.approx(expected, abs=0.2)
