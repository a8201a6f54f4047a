"""What a header shows to be wrong is refused before its values are unpacked."""

import gzip
import re
import shlex
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest

import cnna
from cnna.data import read_data
from cnna.errors import CnnaError

DEMO = cnna.demo_folder()
N = 4000
LARGE_BYTES = N * 784 * 4


def zeros(*shape, dtype=np.float32):
    return np.broadcast_to(dtype(0), shape)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed")
    x = zeros(N, 1, 28, 28)
    for name, arrays in {
        "shape": {"x": zeros(N, 2, 14, 28), "y": zeros(N)},
        "pixels": {"x": zeros(N, 7, 16, 28, dtype=np.uint8)},
        "unlabelled": {"x": x},
        "good": {"x": x, "y": np.arange(N) % 10},
        "eleven": {"x": x, "y": np.arange(N) % 11},
        "count": {"x": x, "y": zeros(N - 1)},
        "masks": {"x": x[:2], "y": zeros(2, N, 392)},
        "wide": {"x": x[:2], "y": zeros(2, N * 392)},
    }.items():
        np.savez_compressed(folder / name, **arrays)
    (folder / "idx").mkdir()
    images = struct.pack(">HBB3I", 0, 0x0D, 3, N, 14, 56) + bytes(LARGE_BYTES)
    (folder / "idx/train-images-idx3-ubyte.gz").write_bytes(gzip.compress(images, 1))
    for name in ("fashion_vgg.cnna", "fashion_vgg.onnx"):
        (folder / name.replace("fashion_vgg", "m")).symlink_to(DEMO / name)
    (folder / "two.txt").write_text("cat\ndog\n")
    return folder


def peak_of(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run m.cnna shape.npz", r"takes \(N, 1, 28, 28\)"),
        ("run m.cnna pixels.npz", "not a set of images"),
        ("run m.cnna unlabelled.npz shape.npz", "shape.npz has the shape"),
        ("run m.cnna idx", r"\(4000, 14, 56\)"),
        ("bench m.cnna shape.npz", "has the shape"),
        ("export m.onnx --calib shape.npz -o out", "has the shape"),
        ("export m.onnx --calib good.npz --labels two.txt -o out", "2 labels"),
        ("train m.onnx -o out --data shape.npz", "has the shape"),
        ("train m.onnx -o out --data count.npz", "4000 samples, but classes of shape"),
        ("train m.onnx -o out --data eleven.npz", "has the class 10"),
        ("train m.onnx -o out --data good.npz --test shape.npz", "shape.npz has the shape"),
        ("train m.onnx -o out --data good.npz --test masks.npz", "one-hot rows of 10"),
        ("train m.onnx -o out --data good.npz --calib shape.npz", "shape.npz has the shape"),
        ("train m.onnx -o out --data good.npz --labels two.txt", "2 labels"),
        ("train m.onnx -o out --data good.npz --freeze none", "cannot freeze"),
        ("eval m.cnna unlabelled.npz", "does not give every sample a class"),
        ("eval m.cnna count.npz", "4000 samples, but classes of shape"),
        ("eval m.cnna masks.npz", "one-hot rows of 10"),
        ("eval m.cnna wide.npz", "one-hot rows of 10"),
    ],
)
def test_refused_from_the_header(cli, folder, monkeypatch, line, message):
    monkeypatch.chdir(folder)
    cli(*shlex.split(line))  # so that no import counts
    done, peak = peak_of(lambda: cli(*shlex.split(line)))
    assert re.search(message, done.refusal)
    assert peak < LARGE_BYTES / 2


def test_classes_that_nobody_needs_stay_packed(folder):
    data, peak = peak_of(lambda: read_data(folder / "masks.npz", {"x": (1, 28, 28)}))
    assert len(data) == 2 and peak < LARGE_BYTES / 2


def test_inputs_with_unequal_counts(folder):
    def read():
        with pytest.raises(CnnaError, match=r"\[4000, 3999\] samples"):
            read_data(folder / "count.npz", {"x": (1, 28, 28), "y": ()})

    assert peak_of(read)[1] < LARGE_BYTES / 2


def test_a_header_that_promises_more_than_its_file_holds(tmp_path):
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**12, 2)}
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(CnnaError, match="cut short"):
        read_data(tmp_path / "x.npz", {"x": (2,)})


def test_a_header_whose_shape_holds_a_truth_value(tmp_path):
    header = {"descr": "<f4", "fortran_order": False, "shape": (True, 2)}
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(CnnaError, match="no header that NumPy reads"):
        read_data(tmp_path / "x.npz", {"x": (2,)})


@pytest.mark.parametrize("packing", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_member_that_cannot_be_unpacked(tmp_path, packing):
    path = tmp_path / "x.npz"
    with zipfile.ZipFile(path, "w", packing) as archive, archive.open("x.npy", "w") as member:
        np.save(member, np.arange(200.0).reshape(-1, 2))
    whole = path.read_bytes()
    path.write_bytes(whole[:44] + b"\xff" * 16 + whole[60:])
    with pytest.raises(CnnaError, match="damaged"):
        read_data(path, {"x": (2,)})
