import json
import shutil

import numpy as np
import onnx
import pytest
from onnx import helper

import cnna
from cnna import demo
from cnna.toolchain.sources import shipped

DEMO = shipped("models/demo")
MODEL, NET, IMAGES = DEMO / "fashion_vgg.onnx", DEMO / "fashion_vgg.cnna", DEMO / "images"
MACS = 28 * 28 * 9 * (16 + 16 * 16) + 14 * 14 * 9 * (16 * 32 + 32 * 32) + 1568 * 48 + 48 * 10


def test_export_reports_each_layer_and_keeps_the_image_steps(cli, tmp_path):
    net = tmp_path / "my net.cnna"
    args = ["export", MODEL, "-o", net, "--calib", DEMO / "calibration", "--resize", "32"]
    args += ["--scale", "1/127.5", "--mean", "[0.5]", "--std", "2", "--labels", DEMO / "labels.txt"]
    result = cli(*args, "--json").json
    assert result["snr_db"] > 45
    assert (result["macs"], result["warnings"]) == (MACS, [])
    steps = cli("info", net, "--json").json["preprocessing"]
    assert [steps[key] for key in ("resize", "scale", "mean", "std")] == [32, 1 / 127.5, [0.5], [2]]
    printed = cli(*args).out
    assert all(layer["name"] in printed for layer in result["layers"])


def test_a_network_without_calibration_says_so_everywhere(cli, tmp_path):
    net = tmp_path / "net.cnna"
    assert cli("export", MODEL, "-o", net).err.count("timing only") == 1
    assert "timing only" in cli("info", net).out
    assert "timing only" in cli("run", net, IMAGES / "bag").err


def test_info(cli):
    result = cli("info", NET, "--json").json
    assert (result["format"], result["macs"]) == ("q2.14", MACS)
    assert [layer["op"] for layer in result["layers"] if layer["on"] == "host"] == ["softmax"]
    assert "Input: image, 1x28x28" in cli("info", NET).out


def test_run_names_the_top_five_of_an_image(cli):
    image = min((IMAGES / "trouser").iterdir())
    result = cli("run", NET, image, "--json").json
    assert (result["source"], result["macs"]) == ("ref", MACS)
    (prediction,) = result["predictions"]
    scores = [best["score"] for best in prediction["top"]]
    assert len(scores) == 5 and scores == sorted(scores, reverse=True)
    assert prediction["top"][0]["label"] == "trouser"
    assert f"{scores[0]:.4f}  trouser" in cli("run", NET, image).out


def test_run_saves_every_batch_under_the_very_name_given(cli, tmp_path):
    x = np.random.default_rng(0).random((260, 1, 28, 28), np.float32)
    np.save(tmp_path / "x.npy", x)
    assert cli("run", NET, tmp_path / "x.npy", "-o", tmp_path / "Y.NPY").status == 0
    y = np.load(tmp_path / "Y.NPY")
    assert y.dtype == np.float32
    np.testing.assert_array_equal(y, cnna.load(NET).predict(x))


def test_several_inputs_and_outputs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    a, b, total, positive = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 2, 4, 4])
        for name in ("a", "b", "file", "a/relu")
    )
    nodes = [
        helper.make_node("Add", ["a", "b"], ["file"]),
        helper.make_node("Relu", ["a"], ["a/relu"]),
    ]
    graph = helper.make_graph(nodes, "two", [a, b], [total, positive])
    opsets = [helper.make_opsetid("", 13)]
    onnx.save(helper.make_model(graph, ir_version=7, opset_imports=opsets), "two.onnx")
    a, b = np.random.default_rng(0).standard_normal((2, 3, 2, 4, 4), np.float32)
    np.savez("x.npz", a=a, b=b)
    np.save("a.npy", a)
    np.save("b.npy", b)
    assert cli("export", "two.onnx", "-o", "two.cnna", "--calib", "x.npz").status == 0
    assert ".npz" in cli("run", "two.cnna", "x.npz", "-o", "y.npy").refusal
    assert cli("run", "two.cnna", "a.npy", "b.npy", "-o", "y.npz").status == 0
    with np.load("y.npz") as y:
        np.testing.assert_allclose(y["file"], a + b, atol=2e-3)
        np.testing.assert_allclose(y["a/relu"], np.maximum(a, 0), atol=2e-3)


def test_eval_counts_a_misfiled_image_as_wrong(cli, tmp_path):
    shutil.copytree(IMAGES / "trouser", tmp_path / "trouser")
    shutil.copytree(IMAGES / "bag", tmp_path / "bag")
    shutil.copy(min((IMAGES / "trouser").iterdir()), tmp_path / "bag")
    result = cli("eval", NET, tmp_path, "--json").json
    assert (result["source"], result["samples"], result["top1"]) == ("ref", 5, 0.8)
    assert "Top-1 80.00%" in cli("eval", NET, tmp_path).out


def test_boards(cli):
    listed = {board["name"]: board for board in cli("boards", "--json").json["boards"]}
    assert listed["ultra96v2"]["chip"]["dsp"] == 360
    assert all(name in cli("boards").out for name in listed)
    assert "dram_latency_ns" in cli("boards", "kv260").out


def test_doctor_says_how_to_get_what_is_missing(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CNNA_CACHE", str(tmp_path))
    versions = {part["name"]: part["version"] for part in cli("doctor", "--json").json["parts"]}
    assert (versions["numpy"], versions["verilator"]) == (np.__version__, None)
    assert "Run `cnna setup`" in cli("doctor").out


def test_setup_leaves_a_suitable_tool_alone(cli, tmp_path, monkeypatch):
    (tmp_path / "yosys").write_text("#!/bin/sh\necho Yosys 0.70\n")
    (tmp_path / "yosys").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert cli("setup", "yosys").out == f"Found yosys 0.70 at {tmp_path / 'yosys'}\n"


def test_the_demos_shipped_export_is_of_its_model():
    x = np.random.default_rng(0).random((4, 1, 28, 28), np.float32)
    np.testing.assert_allclose(cnna.load(NET).predict(x), demo.export_model().predict(x), atol=5e-3)


@pytest.mark.slow
def test_the_demo_is_exact_on_the_rtl(cli):
    result = cli("demo", "--json").json
    assert (result["source"], result["exported"], result["exact"]) == ("rtl", True, True)
    assert result["cycles"] > MACS / result["multipliers"]
    assert sum(image["right"] for image in result["images"]) >= 16
    assert "bit for bit on all 20 images" in cli("demo").out


@pytest.mark.slow
def test_the_demo_fails_on_one_wrong_bit(cli, monkeypatch):
    predict = cnna.Accelerator.predict

    def flawed(self, x):
        y = predict(self, x)
        y[3, 4] = np.nextafter(y[3, 4], np.float32(2))
        return y

    monkeypatch.setattr(cnna.Accelerator, "predict", flawed)
    finished = cli("demo", "--json")
    assert (finished.status, json.loads(finished.out)["exact"]) == (1, False)
    assert "differs from the reference in 1 value" in finished.err


@pytest.mark.slow
def test_set_reaches_the_rtl(cli):
    args = ["run", NET, IMAGES / "bag", "--backend", "rtl", "--json"]
    usual, slower = cli(*args).json, cli(*args, "--set", "dram_gbps=0.5").json
    assert slower["cycles"] > usual["cycles"]
    assert slower["predictions"] == usual["predictions"]


def test_run_writes_over_no_image_of_a_folder(cli, tmp_path):
    image = min(shutil.copytree(IMAGES / "bag", tmp_path / "bags").iterdir())
    assert "is an input" in cli("run", NET, image.parent, "-o", image).refusal
    assert image.read_bytes() == (IMAGES / "bag" / image.name).read_bytes()
