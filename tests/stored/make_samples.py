"""Writes second_release/, one sample of each kind of file that cnna stores.

    python -m tests.stored.make_samples PART ...

A part is a folder there. Once a release is out, its folder is never written again. Overlays come
from the stand-in for Vivado, and the DRAM's figures and the watts are made up.
"""

import argparse
import io
import json
import os
import shutil
import tempfile
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from pathlib import Path
from unittest import mock

import numpy as np

import cnna
from cnna.cli import main as cnna_main
from cnna.hardware.settings import as_toml, resolve
from cnna.power import benchmark, meters
from cnna.report.estimate import estimate_report
from cnna.report.measurement import DramFigures
from cnna.runtime.devices.board import overlay
from cnna.verify import board_file
from tests import detectors
from tests.builder import Builder
from tests.flows.overlay.amd import Tools
from tests.onnx_models import Model
from tests.quantized_models import Quantized

RELEASE = Path(__file__).resolve().parent / "second_release"
SIDE = 32  # of a detector's input, which gives YOLOX 21 cells
FAST_TABLES = """
[fast.16]
in_lanes = 8
pairing = 1
pumping = 1

[fast.8]
out_lanes = 32
weight_ports = 2
fusion = 1
depthwise_taps = 3
pixel_reader = 1
"""
SWEEP = (
    *("dse", "../networks/eight_bits.cnna", "--board", "kv260", "--until", "estimate"),
    *("--set", "in_lanes=16", "--set", "out_lanes=32", "--set", "pumping=0,1"),
    *("--set", "activation_kib=256", "--set", "accumulator_pixels=512", "--set", "axi_bits=128"),
    *("--set", "fusion=1", "--set", "weight_ports=2", "--limit", "uram=32", "-o", "sweep"),
)
CAMPAIGN = (
    *("faults", "../networks/eight_bits.cnna", "../networks/picture.png", "--injections", 10),
    *("--set", "plain=1", "--set", "word_bits=16", "--set", "in_lanes=4", "--set", "out_lanes=8"),
    *("--set", "activation_kib=1", "--set", "accumulator_pixels=24", "-o", "faults"),
)


def run(*arguments):
    with redirect_stdout(io.StringIO()) as printed:
        assert cnna_main([*map(str, arguments), "--json"]) == 0
    return json.loads(printed.getvalue())


def write_json(path, value):
    Path(path).write_text(json.dumps(value, indent=1) + "\n")


def every_integer_layer():
    m = Model()
    x = m.Clip(m.conv(m.input(3, 8, 8), 3, 4), 0.0, 6.0)
    y = m.Conv(x, m.weights(4, 1, 3, 3), group=4, pads=[1] * 4)
    y = m.Mul(y, m.Sigmoid(y))
    y = m.Mul(y, m.Sigmoid(m.conv(m.GlobalAveragePool(y), 4, 4, 1)))
    x = m.LeakyRelu(m.Add(m.conv(y, 4, 4, 1), x))
    small, twice = m.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), np.float32([1, 1, 2, 2])
    x = m.Concat(m.Resize(small, "", twice), m.Resize(small, "", twice, mode="linear"), axis=1)
    x = m.Relu(m.conv(m.Slice(x, [1], [8], [3], [2]), 8, 2))
    return m.finish(m.Gemm(m.Flatten(x), m.weights(3, 64), transB=1))


def quantized_already():
    m = Quantized()
    x = m.pair(m.input(3, 6, 6), 0.03, 120, np.uint8)
    x = m.pair(m.Relu(m.integer_conv(x, 3, 4)), 0.02, 0, np.uint8)
    return m.finish(m.pair(m.integer_conv(x, 4, 2, 1), 0.03, 5)), m.samples(2)[0]


def every_host_operator():
    """With two inputs, and a layer of the core behind one of the host's."""
    from tests.train.twins.test_host import CASES  # which loads TensorFlow

    b = Builder(0, CASES[0][1][0].shape[1:], samples=1)
    channels = b.shape(b.input)[0]
    signed = b.conv(b.host("maximum", [b.input, b.add_input(b.shape(b.input))]), channels)
    positive = b.conv(b.input, channels, relu=True)
    outputs = [
        b.host(op, [signed if x.min() < 0 else positive for x in operands], *more, quantized=False)
        for op, operands, *more in CASES
    ]
    return b.finish(*outputs)


def tiny_detector(kind):
    """Between them, the kinds have their boxes in each of the units."""
    m = Model()
    x = m.AveragePool(m.input(3, SIDE, SIDE, batch=1), kernel_shape=[16, 16], strides=[16, 16])
    x = m.Flatten(x)

    def head(*shape):
        y = m.Gemm(x, m.weights(int(np.prod(shape)), 12), transB=1)
        return m.Reshape(m.Sigmoid(y), [1, *shape])

    if kind == "ssd":
        corners = m.Add(m.Mul(head(5, 4), 0.4), np.array([0, 0, 0.5, 0.5]))
        return m.finish(corners, m.Softmax(head(5, 3), axis=2))
    if kind == "yolov8":
        return m.finish(m.Mul(head(6, 8), np.array([SIDE] * 4 + [1, 1], float)[:, None]))
    return m.finish(head(21 if kind == "yolox" else 8, 7))


def networks():
    """Each has its answers beside it, as `cnna run -o` wrote them."""
    frames, pictured = detectors.frames(), {}
    detectors.picture(40, 30).save("picture.png")
    for name, fmt, options in (
        ("eight_bits", "q2.6", {"preprocessing": "torchvision"}),
        ("narrow_weights", "q2.14", {"preprocessing": "keras", "weight_bits": 8, "dense_bits": 4}),
    ):
        model = every_integer_layer()
        pictured[name] = cnna.export(model, frames, fmt, labels=detectors.LABELS, **options)
    pictured["segmenter"] = cnna.export(detectors.segmenter(), frames, preprocessing="unit")
    for kind in ("yolov5", "yolov8", "yolox", "ssd"):
        model = tiny_detector(kind)
        pictured[kind] = cnna.export(model, frames, detector=kind, labels=["cat", "dog"])
    for name, net in pictured.items():
        net.save(f"{name}.cnna")
        found = run("run", f"{name}.cnna", "picture.png", "-o", f"{name}.answers.npz")
        if net.detector:
            best = found["detections"][0][:3]
            assert best, f"{name} finds nothing"
            write_json(f"{name}.boxes.json", best)

    model, x = quantized_already()
    for name, (net, samples) in {
        "quantized_already": (cnna.export(model), x),
        "host_operators": every_host_operator(),
    }.items():
        net.save(f"{name}.cnna")
        arrays = samples if isinstance(samples, list) else [samples]
        names = (port.name for port in net.graph.inputs)
        np.savez_compressed(f"{name}.inputs.npz", **dict(zip(names, arrays, strict=True)))
        run("run", f"{name}.cnna", f"{name}.inputs.npz", "-o", f"{name}.answers.npz")


def training():
    from tests.stored import make_trained

    make_trained.main(RELEASE.name)


def overlays():
    """Of each, the three files that go to the board, and the one that marks the folder."""
    with tempfile.TemporaryDirectory() as work:
        tools = Tools(Path(work, "amd"))
        scene = {"PATH": str(tools.programs), "STUB_SCENE": str(tools.folder)}
        with mock.patch.dict(os.environ, scene):
            for core, board in (("rtl", "kv260"), ("hls", "pynq-z2")):
                protected = ["--set=protection=parity"] * (core == "rtl")
                run("build", "--board", board, "--core", core, *protected, "-o", Path(work, core))
                Path(core, "scripts").mkdir(parents=True)
                for name in ("cnna.bit", "cnna.hwh", "cnna.json", "scripts/settings.tcl"):
                    shutil.copyfile(Path(work, core, name), Path(core, name))


def settings():
    """Each file has the cores that it meant beside it."""
    first = RELEASE.with_name("version1") / "board.toml"
    Path("board.toml").write_text(first.read_text() + FAST_TABLES)
    built = overlay.read(RELEASE / "overlays" / "rtl")
    board_file.write("measured.toml", built, built.config, DramFigures(5.5, 222.2, True))
    for name in ("board", "measured"):
        (board,) = run("boards", f"{name}.toml")["boards"]
        write_json(f"{name}.json", {key: board[key] for key in ("defaults", "plain", "dram")})

    core = replace(resolve(8, "kv260"), out_lanes=32, clock_mhz=187.5, protection="parity")
    Path("every_key.toml").write_text(as_toml("kv260", asdict(core), "."))
    Path("from_default.toml").write_text('board = "board.toml"\nplain = 0\nword_bits = 8\n')
    for name in ("every_key", "from_default"):
        write_json(f"{name}.json", asdict(resolve(None, config=f"{name}.toml")))


def sweeps():
    run(*SWEEP)
    Path("sweep/.cnna.lock").unlink(missing_ok=True)


def campaigns():
    run(*CAMPAIGN)
    Path("faults/.cnna.lock").unlink(missing_ok=True)


def power_log(path):
    """Of a benchmark in which nothing runs, on a meter of two rails."""
    graph = cnna.load(RELEASE / "networks" / "eight_bits.cnna").graph
    report = estimate_report(graph, resolve(8))
    job = benchmark.Job("ref", False, 1, graph.total_macs, lambda _: 0.0, lambda: report)
    meter = meters.Meter({"INT": lambda: 1.0, "AUX": lambda: 0.5}, "a stand-in")
    with mock.patch.object(benchmark.plot, "can_plot", lambda: False):
        benchmark.measure(job, 0.1, meter, path, None)


def power():
    power_log("log.csv")


PARTS = {
    part.__name__: part
    for part in (networks, training, overlays, settings, sweeps, campaigns, power)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS, metavar="PART")
    for name in parser.parse_args().parts:
        shutil.rmtree(RELEASE / name, ignore_errors=True)
        (RELEASE / name).mkdir(parents=True)
        os.chdir(RELEASE / name)
        PARTS[name]()
