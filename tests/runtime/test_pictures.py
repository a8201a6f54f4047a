"""Every form of a picture gets the answer of its file."""

import warnings
from collections import deque
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import cnna
from cnna.network import Preprocessing
from tests.builder import Builder, same
from tests.runtime.test_accelerator import SMALL

pytestmark = pytest.mark.filterwarnings("error")

SIZE = (6, 8)
SIZES = [SIZE, (8, 6), (37, 21), (3, 5), (1, 1)]
KINDS = {
    "chw": ((3, *SIZE), "torchvision"),
    "hwc": ((*SIZE, 3), "keras-tf"),
    "bgr": ((*SIZE, 3), "keras-caffe"),
    "grey chw": ((1, *SIZE), "unit"),
    "grey hwc": ((*SIZE, 1), "unit"),
}


def network(kind):
    shape, preset = KINDS[kind]
    steps = Preprocessing.for_input(shape, preset)
    steps = replace(steps, std=np.multiply(steps.std, 300 if kind == "bgr" else 3))  # to fit Q2.14
    b = Builder(0, (steps.depth, *SIZE), samples=1)
    graph = b.finish(b.conv(b.input, 4, same(3)))[0].graph
    axes = (0, 1, 2) if steps.layout == "chw" else (2, 0, 1)
    port = replace(graph.inputs[0], shape=shape, axes=axes)
    return cnna.Network(replace(graph, inputs=(port,)), steps)


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


@pytest.fixture(params=KINDS)
def accelerator(request):
    with cnna.Accelerator() as accelerator:
        accelerator.load(network(request.param))
        yield accelerator


@pytest.fixture
def saved(tmp_path):
    def save(picture, suffix=".png", **options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}{suffix}"
        (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(
            path, **options
        )
        return path

    return save


@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
def test_arrays_of_any_size_alone_stacked_and_listed(accelerator, saved, channels):
    for size in SIZES:
        stack = noise(5, *size, *channels)
        expected = accelerator.predict([saved(frame) for frame in stack])
        assert len(np.unique(expected.reshape(5, -1), axis=0)) == 5
        np.testing.assert_array_equal(accelerator.predict(stack[0]), expected[:1])
        for count in (1, 3, 5):
            np.testing.assert_array_equal(accelerator.predict([*stack[:count]]), expected[:count])
        np.testing.assert_array_equal(accelerator.predict(deque(stack, 2)), expected[-2:])
        if not channels:
            np.testing.assert_array_equal(accelerator.predict(stack[0, ..., None]), expected[:1])
            np.testing.assert_array_equal(accelerator.predict(stack[..., None]), expected)
        if channels or size[1] > 4:  # or else the columns look like channels
            np.testing.assert_array_equal(accelerator.predict(stack), expected)


def test_pillow_images_of_every_mode(accelerator, saved):
    rgba = Image.fromarray(noise(20, 30, 4))
    rgb, grey = rgba.convert("RGB"), rgba.convert("L")
    deep = Image.fromarray(np.asarray(grey, np.uint16) * 257)
    storable = [rgba, rgb, grey, deep, rgba.quantize(16), grey.convert("1"), rgba.convert("LA")]
    for image in storable:
        expected = accelerator.predict(path := saved(image))
        np.testing.assert_array_equal(accelerator.predict(image), expected, image.mode)
        with Image.open(path) as opened:
            np.testing.assert_array_equal(accelerator.predict(opened), expected, image.mode)
    others = [(rgb.convert(m), rgb.convert(m).convert("RGB")) for m in ("CMYK", "YCbCr", "HSV")]
    others += [(grey.convert("F"), grey), (deep.convert("I"), grey), (rgb.convert("RGBX"), rgb)]
    others += [(rgb.convert("RGBA").convert("RGBa"), rgb), (grey.convert("LA").convert("La"), grey)]
    for image, twin in others:
        expected = accelerator.predict(saved(twin))
        np.testing.assert_array_equal(accelerator.predict(image), expected, image.mode)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_image_is_turned_as_its_file_is_and_stays_as_it_was(saved, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = saved(noise(20, 30, 3), ".jpg", exif=exif)
    with cnna.Accelerator() as accelerator, Image.open(path) as image:
        accelerator.load(network("hwc"))
        for form in (image, image, image.convert("RGB")):
            np.testing.assert_array_equal(accelerator.predict(form), accelerator.predict(path))
        assert image.size == (30, 20)


def test_planes_first_as_pytorch_has_them(saved):
    with cnna.Accelerator() as accelerator:
        accelerator.load(network("chw"))
        for size in (SIZE, (37, 21)):
            frame = noise(*size, 3)
            planes, expected = np.moveaxis(frame, -1, 0), accelerator.predict(saved(frame))
            np.testing.assert_array_equal(accelerator.predict(planes), expected)
            np.testing.assert_array_equal(accelerator.predict(planes[None]), expected)


@pytest.mark.parametrize("backend", ["ref", "csim", "rtl"])
def test_a_list_of_mixed_forms_on_every_backend(saved, backend):
    net, frames = network("hwc"), [noise(*size, 3) for size in SIZES]
    bgr = frames[2][..., ::-1].copy()
    own = net.preprocessing.normalize(frames[0][None])
    mixed = [own[0], Image.fromarray(frames[1]), bgr[..., ::-1], str(saved(frames[3])), frames[4]]
    with cnna.Accelerator(backend=backend, overrides=SMALL) as accelerator:
        accelerator.load(net, batch=2)
        expected = accelerator.predict(list(map(saved, frames)))
        np.testing.assert_array_equal(expected[:1], net.predict(own))
        for x in (mixed, tuple(mixed), {net.graph.inputs[0].name: mixed}):
            np.testing.assert_array_equal(accelerator.predict(x), expected)
        for x in (mixed, mixed[1], mixed[2]):
            result = accelerator.benchmark(x, seconds=0.01)
            assert result.samples >= 2 and result.report.input_saturated == 0


def test_a_benchmark_guards_the_paths_in_a_mixed_list(saved):
    path = saved(noise(5, 5, 3))
    with cnna.Accelerator() as accelerator:
        accelerator.load(network("hwc"))
        with pytest.raises(cnna.CnnaError, match="is an input"):
            accelerator.benchmark([noise(9, 9, 3), path], seconds=0.01, plot=path)


def test_the_models_own_input_passes_unchanged(accelerator, request):
    net = network(request.node.callspec.params["accelerator"])
    x = np.random.default_rng(0).uniform(-1, 1, (2, *net.graph.inputs[0].shape))
    for own in (x, x[0], [x], list(x), x.tolist(), x > 0, x.round().astype(np.int64)):
        np.testing.assert_array_equal(accelerator.predict(own), net.predict(own))


def test_without_a_preprocessing_only_the_models_own_shape_passes_unchanged(saved):
    net, own, frame = cnna.Network(network("hwc").graph), noise(2, *SIZE, 3) % 2, noise(9, 9, 3)
    with cnna.Accelerator() as accelerator:
        accelerator.load(net)
        for x in (own, own[0], list(own), list(own[0])):
            np.testing.assert_array_equal(accelerator.predict(x), net.predict(x))
        with warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always")
            expected = accelerator.predict(saved(frame))
            for x in (frame, Image.fromarray(frame)):
                np.testing.assert_array_equal(accelerator.predict(x), expected)
    assert ["scaled to 0..1" in str(warning.message) for warning in heard] == [True]


def test_what_is_no_picture_is_refused(saved):
    with Image.open(saved(noise(5, 5, 3))) as closed:
        pass
    with cnna.Accelerator() as accelerator:
        accelerator.load(network("hwc"))
        for x, message in (
            (closed, "closed"),
            (Image.new("RGB", (0, 4)), "no pixels"),
            (noise(2, 9, 9, 5), "not a set of images"),
            (noise(144), "not a set of images"),
            (noise(0, 9, 3), "not a set of images"),
            (noise(9, 9, 3) / 255, "the network takes"),
            ([noise(9, 9, 3), None], "real numbers"),
            ([], "empty"),
            (iter([noise(9, 9, 3)]), "cannot be an input"),
        ):
            with pytest.raises(cnna.CnnaError, match=message):
                accelerator.predict(x)
