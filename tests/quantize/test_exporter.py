from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import cnna
from cnna.errors import CheckError, CnnaError
from cnna.graph import Format
from cnna.importers.sources import import_model
from cnna.quantize import ExportWarning, inputs, quality
from cnna.quantize.calibrate import calibrate
from cnna.quantize.source_check import check_against_source
from tests.data.test_reader import save_idx
from tests.onnx_models import Model, random_model, source_outputs

X = np.random.default_rng(0).standard_normal((6, 3, 8, 10), np.float32)


@pytest.fixture
def model():
    m = Model()
    x = m.Relu(m.conv(m.input(3, 8, 10), 3, 4))
    return m.finish(m.Softmax(m.Gemm(m.Flatten(x), m.weights(2, 320), transB=1)))


@pytest.mark.parametrize("seed", range(10))
def test_an_export_survives_its_file(tmp_path, seed):
    model, samples = random_model(seed)
    net = cnna.export(model, samples)
    net.save(tmp_path / "net.cnna")
    loaded = cnna.load(tmp_path / "net.cnna")
    np.testing.assert_equal(loaded.predict(samples), net.predict(samples))
    assert loaded.provenance == net.provenance


def test_every_form_of_calibration_gives_the_same_network(model, tmp_path):
    np.save(tmp_path / "x.npy", X)
    np.savez(tmp_path / "x.npz", x=X, y=np.arange(6))
    expected = cnna.export(model, X).graph.tensors
    forms = [[X], {"x0": X}, X.astype(float), list(X), tmp_path / "x.npy", str(tmp_path / "x.npz")]
    assert all(cnna.export(model, form).graph.tensors == expected for form in forms)


def test_images_go_through_the_preprocessing_that_is_stored(model, tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(4, 8, 10, 3), dtype=np.uint8)
    for number, image in enumerate(pixels):
        Image.fromarray(image).save(tmp_path / f"{number}.png")
    options = {"preprocessing": {"preset": "raw", "mean": 100}, "labels": ["cat", "dog"]}
    net = cnna.export(model, tmp_path, **options)
    assert (net.preprocessing.mean, net.labels) == ((100,), ("cat", "dog"))
    planes = pixels.transpose(0, 3, 1, 2)
    assert net.graph.tensors == cnna.export(model, planes - 100.0).graph.tensors
    assert net.graph.tensors == cnna.export(model, planes, **options).graph.tensors


def test_without_calibration_the_network_is_marked_for_timing(model):
    with pytest.warns(ExportWarning, match="timing only"):
        provenance = cnna.export(model).provenance
    assert provenance["timing_only"] and provenance["calibration"]["source"] == "synthetic"
    assert "timing only" in provenance["warnings"][0]
    assert not cnna.export(model, X).provenance["timing_only"]


def test_many_samples_are_thinned_evenly(model):
    x = np.tile(X, (400, 1, 1, 1))
    x[len(x) // 2 :] *= 100
    with pytest.warns(ExportWarning, match="far larger"):
        net = cnna.export(model, x)
    assert net.provenance["calibration"]["samples"] == inputs.MAX_SAMPLES
    assert net.graph.tensors["x0"].scale > 100


@pytest.mark.parametrize(
    ("calibration", "fault"),
    [
        (X[:0], "empty"),
        ([], "empty"),
        (np.where(X > 3, np.nan, X), "NaN"),
        (X * 0, "all zero"),
        (X.transpose(0, 2, 3, 1), "channels-last"),
        (X[:, :2], r"\(N, 3, 8, 10\)"),
        ({"image": X}, "x0"),
        ("missing.npy", "missing.npy"),
    ],
)
def test_bad_calibration_is_refused(model, calibration, fault):
    with pytest.raises(CnnaError, match=fault):
        cnna.export(model, calibration)


@pytest.mark.parametrize(
    ("options", "fault"),
    [
        ({"format": "int8"}, "not a format"),
        ({"labels": ["a", "b", "c"]}, "3 labels"),
        ({"preprocessing": "imagenet21k"}, "preset"),
        ({"preprocessing": {"colour": 1}}, "colour"),
    ],
)
def test_bad_options_are_refused(model, options, fault):
    with pytest.raises(CnnaError, match=fault):
        cnna.export(model, X, **options)


def test_the_check_notices_a_slightly_wrong_graph(model):
    imported = import_model(model)
    assert check_against_source(imported, [X]) > 100
    first, *others = imported.graph.layers
    layers = (replace(first, weights=first.weights * 1.02), *others)
    with pytest.raises(CheckError, match="differs from onnxruntime"):
        check_against_source(replace(imported, graph=replace(imported.graph, layers=layers)), [X])


def test_the_reported_signal_to_noise_is_the_real_one(model):
    net = cnna.export(model, X, "q2.6")
    real = quality.signal_to_noise(source_outputs(model, [X])[0], net.predict(X))
    report = net.provenance["quality"]
    assert report["snr_db"] == pytest.approx(real, abs=0.1)
    assert [row["op"] for row in report["layers"]] == ["input", "conv", "dense", "softmax"]


def test_the_layer_that_loses_accuracy_is_named():
    m = Model()
    x = m.Relu(m.conv(m.Relu(m.Conv(m.input(3, 8, 10), m.weights(4, 3, 1, 1))), 4, 1))
    offset = m.Relu(m.Conv(x, np.ones((1, 1, 1, 1)), [3e3]))
    culprit = m.Conv(offset, np.ones((1, 1, 1, 1)), [-3e3])
    with pytest.warns(ExportWarning, match=f"most is lost in '{culprit}'"):
        cnna.export(m.finish(m.conv(m.Relu(culprit), 1, 2)), X)


def test_saturation_is_counted(model):
    calibrated = calibrate(import_model(model).graph, [X], Format(2, 14))
    graph = calibrated.quantized()
    limit = 2 * graph.tensors["x0"].scale
    for x in (X, X * 20):
        first = quality.measure(calibrated.graph, graph, [x]).layers[0]
        assert first.saturated == np.mean(np.abs(x) > limit)
    assert first.saturated > 0.1


def test_a_folder_with_only_a_test_split_calibrates(tmp_path):
    m = Model()
    model = m.finish(m.conv(m.input(1, 8, 8), 1, 2))
    pixels = np.random.default_rng(0).integers(256, size=(5, 8, 8), dtype=np.uint8)
    save_idx(tmp_path / "t10k-images-idx3-ubyte", pixels)
    with pytest.warns(ExportWarning, match="its test split was used"):
        assert cnna.export(model, tmp_path).provenance["calibration"]["samples"] == 5


def test_a_list_of_pictures_of_any_sizes_calibrates_as_their_files_do(model, tmp_path):
    rng = np.random.default_rng(0)
    frames = [rng.integers(256, size=(8 + 5 * n, 10, 3), dtype=np.uint8) for n in range(3)]
    images = list(map(Image.fromarray, frames))
    for number, image in enumerate(images):
        image.save(tmp_path / f"{number}.png")

    def exported(calibration):
        return cnna.export(model, calibration, "q2.6", preprocessing="torchvision").graph.tensors

    expected = exported(tmp_path)
    assert all(exported(form) == expected for form in (frames, images, (images[0], *frames[1:])))
    assert exported(images[1]) == exported(frames[1:2]) == exported(tmp_path / "1.png")
