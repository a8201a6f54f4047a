import re

import numpy as np
import pytest

from cnna.compiler import compile_graph
from cnna.hardware import isa
from tests.builder import Builder, same
from tests.cores import CONFIGS


@pytest.fixture
def net(tmp_path):
    """Two starts, and after them a split that needs none."""
    b = Builder(0, (3, 12, 12))
    first = b.host("tanh", [b.max_pool(b.conv(b.input, 16, same(3)))])
    second = b.host("sigmoid", [b.conv(b.depthwise(first, same(3)), 32)])
    network, _ = b.finish(b.gather([second], range(16, 32)))
    network.save(tmp_path / "net.cnna")
    return network, tmp_path / "net.cnna"


def test_it_says_where_each_layer_runs_and_why(cli, net):
    result = cli("compile", net[1], "--json").json
    down, across = result["layers"][0]["fold"]
    assert [(layer["on"], layer["start"], layer["reason"]) for layer in result["layers"]] == [
        ("accelerator", 1, f"on the whole array, with {down}x{across} taps folded into channels"),
        ("accelerator", 1, "in the drain of conv_0"),
        ("host", None, "it works in floating point"),
        ("accelerator", 2, "lane-wise"),
        ("accelerator", 2, "on the whole array"),
        ("host", None, "it works in floating point"),
        ("accelerator", None, "the layout does it, with no instruction"),
    ]
    assert "listing" not in result["layers"][0]
    assert sum(segment["bytes"] for segment in result["segments"]) < result["memory_bytes"]


def test_its_starts_and_traffic_are_those_of_the_estimate_and_of_a_run(cli, net, tmp_path):
    _, path = net
    np.save(tmp_path / "x.npy", np.zeros((2, 3, 12, 12), np.float32))
    compiled, estimated, run = (
        cli(*command, "--batch", 2, "--json").json
        for command in (
            ("compile", path),
            ("estimate", path),
            ("run", path, tmp_path / "x.npy", "--backend", "csim"),
        )
    )
    assert compiled["starts"] == estimated["starts"] == run["starts"] == 2
    assert compiled["dram_bytes"] == 2 * estimated["dram_bytes"] == 2 * run["dram_bytes"]
    assert cli("run", path, tmp_path / "x.npy", "--json").json["starts"] == 2


def test_the_listing_packs_into_the_very_program(cli, net):
    result = cli("compile", net[1], "--listing", "--json").json
    offsets = {it["name"]: it["offset"] for seg in result["segments"] for it in seg["symbols"]}

    def number(value):
        return offsets[value["symbol"]] + value["offset"] if isinstance(value, dict) else value

    packed = b""
    for instruction in (it for layer in result["layers"] for it in layer["listing"]):
        opcode, fields = isa.Opcode[instruction["name"]], instruction["fields"]
        values = {name: number(value) for name, value in fields.items() if value is not None}
        packed += isa.INSTRUCTIONS[opcode].pack(opcode=opcode, **values)
    runs = compile_graph(net[0].graph, CONFIGS["default"]).runs
    assert packed == b"".join(run.code.tobytes() for run in runs)
    assert len(packed) == result["instructions"] * isa.INSTRUCTION_BYTES


def test_the_text_has_a_line_for_each_instruction(cli, net):
    count = cli("compile", net[1], "--json").json["instructions"]
    short, listed = cli("compile", net[1]).out, cli("compile", net[1], "--listing").out
    assert listed.startswith(short) and "takes 2 starts" in short and "LOAD" not in short
    assert len(re.findall(r"^ +\d+  (LOAD|COMPUTE|STORE|FENCE) +\w+=", listed, re.M)) == count
    assert re.search(
        r"depthwise_3 \(depthwise\), in start 2:\n +0  LOAD .*source=tanh_2\+0", listed
    )


def test_a_network_that_never_starts_the_core(cli, tmp_path):
    b = Builder(0, (3, 2, 2))
    b.finish(b.host("tanh", [b.input]))[0].save(tmp_path / "host.cnna")
    assert "takes 0 starts" in cli("compile", tmp_path / "host.cnna", "--listing").out


def test_refusals(cli, net, tmp_path):
    assert "Use 1 to 256" in cli("compile", net[1], "--batch", 257).refusal
    assert "absent.cnna" in cli("compile", tmp_path / "absent.cnna").refusal
    assert "16" in cli("compile", net[1], "--set", "word_bits=8").refusal
