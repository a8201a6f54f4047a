"""Bad input through the real command line: exit 2, one message, and the earlier output whole."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper

from cnna.network import archive
from cnna.toolchain.sources import shipped

EARLIER = b"the earlier output"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for suffix in ("onnx", "cnna"):
        good = shipped(f"models/demo/fashion_vgg.{suffix}").read_bytes()
        (folder / f"good.{suffix}").write_bytes(good)
        (folder / f"cut.{suffix}").write_bytes(good[: len(good) // 2])
        (folder / f"empty.{suffix}").touch()
    with (
        zipfile.ZipFile(folder / "good.cnna") as good,
        zipfile.ZipFile(folder / "altered.cnna", "w") as altered,
    ):
        largest = max(good.infolist(), key=lambda member: member.file_size).filename
        for name in good.namelist():
            data = good.read(name)
            altered.writestr(name, data[:-1] + bytes([data[-1] ^ 1]) if name == largest else data)
    archive.write(folder / "newer.cnna", {"format_version": archive.FORMAT_VERSION + 1}, {})

    for name, op, shape in (("odd", "Det", [1, 4, 4]), ("huge", "Relu", [1, 64, 99999, 99999])):
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
        y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph([helper.make_node(op, ["x"], ["y"], "mine")], name, [x], [y])
        model = helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)])
        onnx.save(model, folder / f"{name}.onnx")

    x = np.random.default_rng(0).random((2, 1, 28, 28), np.float32)
    arrays = {
        "x": x,
        "nan": np.where(x > 0.99, np.nan, x),
        "none": x[:0],
        "small": x[..., :20],
        "nhwc": x.transpose(0, 2, 3, 1),
    }
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    (folder / "cut.png").write_bytes(min(shipped("models/demo").rglob("*.png")).read_bytes()[:90])
    return folder


@pytest.fixture
def place(files, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    (tmp_path / "out").write_bytes(EARLIER)
    monkeypatch.chdir(tmp_path)
    before = sorted(tmp_path.iterdir())
    yield tmp_path
    assert (tmp_path / "out").read_bytes() == EARLIER
    assert sorted(tmp_path.iterdir()) == before


CASES = {
    "export absent.onnx -o out": "absent.onnx",
    "export cut.onnx -o out": "cut.onnx",
    "export empty.onnx -o out": "empty.onnx",
    "export odd.onnx -o out": "(?s)mine.*Det",
    "export huge.onnx -o out": "limit",
    "export zoo:vgg61 -o out": "zoo:vgg16",
    "export good.onnx -o out --format q2.40": "q2.40",
    "export good.onnx -o out --format int8 --json": "'int8' is not a format",
    "export good.onnx -o out --calib nan.npy": "NaN",
    "export good.onnx -o out --calib none.npy": "empty",
    "export good.onnx -o out --calib small.npy": r"\(2, 1, 28, 20\)",
    "export good.onnx -o out --calib nhwc.npy": "channels-last",
    "export good.onnx -o out --scale 1/0": "--scale: '1/0' is not a number",
    "export good.onnx -o out --preprocess caffee": "'caffee'",
    "export good.onnx -o good.onnx": "is an input of this command",
    "export cut.onnx -o nowhere/out": "cannot write nowhere/out",
    "export cut.onnx -o .": "not a plain file",
    "export good.onnx": "required: -o",
    "info absent.cnna": "absent.cnna",
    "info empty.cnna": "empty.cnna",
    "info good.onnx": "good.onnx",
    "run cut.cnna x.npy -o out": "cut.cnna",
    "run altered.cnna x.npy -o out": "altered.cnna is damaged or altered",
    "run newer.cnna x.npy -o out": "version",
    "run good.cnna absent.npy -o out": "absent.npy",
    "run good.cnna cut.png -o out": "cut.png",
    "run good.cnna small.npy -o out": r"takes \(N, 1, 28, 28\)",
    "run good.cnna nhwc.npy -o out --json": "channels-last",
    "run good.cnna x.npy -o x.npy": "is an input of this command",
    "run good.cnna x.npy -o out --board ultra97": "no board 'ultra97'",
    "run good.cnna x.npy -o out --backend gpu": "gpu",
    "run good.cnna x.npy -o out --set in_lanes": "not KEY=VALUE",
    "run good.cnna x.npy -o out --set in_lanes=0": "in_lanes",
    "run good.cnna x.npy -o out --backend rtl --set out_lanes=1000000": "out_lanes",
    "run good.cnna x.npy -o out --config absent.toml": "absent.toml",
    "run good.cnna x.npy -o out --backend board": "not a Zynq board",
    "run good.cnna x.npy -o out --bitstream cnna.bit": "not a Zynq board",
    "run good.cnna x.npy -o out --bitstream cnna.bit --backend rtl": "runs no bitstream",
    "run good.cnna x.npy -o out --pool nan": "pool of nan MiB",
    "bench good.cnna --log out --backend board": "not a Zynq board",
    "bench good.cnna --log out --seconds 0": "0.0 seconds",
    "bench good.cnna --log out --batch 0": "batch of 0",
    "bench good.cnna small.npy --log out": r"takes \(N, 1, 28, 28\)",
    "bench good.cnna --log good.cnna": "is an input of this command. Give --log",
    "bench good.cnna cut.png --log cut.csv": "cut.png is an input of this command. Give --plot",
    "bench good.cnna --log out --plot out": "both out",
    "bench good.cnna --log nowhere/out": "cannot write nowhere/out",
    "bench good.cnna --log out --meter ''": "command is empty",
    "doctor --bitstream cnna.bit": "not a Zynq board",
    "eval good.cnna x.npy": "does not give every sample a class",
    "simulate": "invalid choice",
}


@pytest.mark.parametrize("line", CASES)
def test_the_cause_is_named(cli, place, line):
    assert re.search(CASES[line], cli(*shlex.split(line)).refusal)


@pytest.mark.parametrize(
    "line", ["export cut.onnx -o out", "export odd.onnx -o out", "run altered.cnna x.npy -o out"]
)
def test_a_process_prints_nothing_but_the_message(command, place, line):
    assert re.search(CASES[line], command(*shlex.split(line)).refusal)


@pytest.mark.parametrize("line", ["run good.cnna x.npy -o out --backend rtl", "demo"])
def test_a_missing_tool(command, place, line, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path_factory.mktemp("no-programs")))
    monkeypatch.setenv("CNNA_CACHE", str(tmp_path_factory.mktemp("no-cache")))
    assert re.search("verilator.*cnna setup", command(*shlex.split(line)).refusal)


@pytest.mark.parametrize("line", ["export good.onnx -o out", "run good.cnna x.npy -o out"])
def test_ctrl_c_while_the_output_is_written(cli, place, line, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: signal.raise_signal(signal.SIGINT))
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    try:
        finished = cli(*shlex.split(line))
    finally:
        signal.signal(signal.SIGINT, usual)
    assert (finished.status, finished.err) == (130, "cnna: interrupted.\n")


def test_a_closed_pipe_is_quiet(command):
    reader, writer = os.pipe()
    os.close(reader)
    argv = [sys.executable, "-m", "cnna", "boards"]
    done = subprocess.run(argv, stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
