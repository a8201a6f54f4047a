"""What users typed or stored for the first release, held against that release's own code."""

import io
import json
import random
import subprocess
import sys
import zipfile
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from cnna.costs.resources import estimate_resources
from cnna.graph import Format
from cnna.hardware import boards
from cnna.hardware.config import Config
from cnna.hardware.settings import resolve
from cnna.network import load
from cnna.report.estimate import estimate_report
from tests.dse.sweeps import small_network
from tests.first_release import COMMIT, git

BOARDS = ("kv260", "pynq-z1", "pynq-z2", "ultra96v1", "ultra96v2", "zcu104")
EACH = [(name, bits) for name in BOARDS for bits in (16, 8)]
VALUES = {
    "word_bits": (8, 16),
    "in_lanes": (2, 4, 8, 16, 32, 64),
    "out_lanes": (2, 4, 6, 8, 12, 16, 24, 32, 40, 48, 64, 96, 128),
    "activation_kib": (1, 5, 64, 128, 256, 384, 512, 600, 2048, 8192),
    "accumulator_pixels": (4, 5, 64, 255, 512, 1024, 2048, 8192),
    "axi_bits": (32, 64, 128),
    "burst_beats": (2, 8, 16),
    "products_per_dsp": (1, 2),
    "clock_mhz": (1, 99.5, 125, 250),
    "dram_gbps": (0.5, 12),
    "dram_latency_ns": (0, 200, 900),
}
RESOLVE = """
import json, sys
from cnna.errors import CnnaError
from cnna.hardware.settings import resolve

def answer(case):
    try:
        return vars(resolve(*case))
    except CnnaError:
        return None

print(json.dumps([answer(case) for case in json.load(sys.stdin)]))
"""


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = git("archive", "--format=zip", COMMIT, "cnna", "boards", "rtl", "hls", "sim")
    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
    return folder


def accepted(release, cases):
    """Those arguments of `resolve` that the first release took, each with the core it made."""
    output = subprocess.check_output(
        [sys.executable, "-c", RESOLVE], input=json.dumps(cases), cwd=release, text=True
    )
    answers = json.loads(output)
    assert not any("pumping" in answer for answer in answers if answer), "that was today's cnna"
    return [
        (case, Config.as_built(core)) for case, core in zip(cases, answers, strict=True) if core
    ]


def drawn(seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        keys = rng.sample(list(VALUES), rng.randint(1, 6))
        yield {key: rng.choice(VALUES[key]) for key in keys}


def lines(settings):
    return "".join(f"{key} = {value}\n" for key, value in settings.items())


def assert_same(now, then, given):
    """DRAM figures that a user did not give are the board's, and today's are stricter.

    Gates change no answer and no size, and are added where the chip has room.
    """
    assumed = {key: getattr(now, key) for key in ("dram_gbps", "dram_latency_ns", "gating")}
    assert now == replace(then, **{k: v for k, v in assumed.items() if k not in given})


@pytest.mark.parametrize(("name", "bits"), EACH)
def test_every_setting_that_was_valid_gives_a_sensible_core(release, tmp_path, name, bits):
    singles = [{key: value} for key, values in VALUES.items() for value in values]
    cases = [(bits, name, None, given) for given in (*singles, *drawn(f"{name} {bits}", 200))]
    valid, chip = accepted(release, cases), boards.load(name).chip
    assert len(valid) > 100
    cores = []
    for case, then in valid:
        now, given = resolve(*case), case[-1]
        assert asdict(now).items() >= given.items()
        assert now.word_bits == then.word_bits
        if not estimate_resources(then).lacking(chip):
            assert not estimate_resources(now).lacking(chip), given
            assert now.multipliers >= then.multipliers, given
        cores.append(now)
    graph = load(small_network(tmp_path / "net.cnna", Format(2, bits - 2))).graph
    assert all(estimate_report(graph, core).cycles for core in cores[-5:])


def test_a_configuration_means_the_core_that_it_meant(release, tmp_path):
    cases, givens = [], {}
    for number, (name, bits) in enumerate(EACH * 20):
        in_file, typed = drawn(number, 2)
        in_file, typed = in_file if number >= len(EACH) else {}, typed if number % 5 == 4 else {}
        path = tmp_path / f"{number}.toml"
        path.write_text(f'board = "{name}"\n{lines(in_file)}')
        cases.append((bits, None, str(path), typed))
        givens[str(path)] = in_file | typed
    valid = accepted(release, cases)
    assert len(valid) > 100
    for case, then in valid:
        assert_same(resolve(*case), then, givens[case[2]])


def test_a_whole_core_from_its_json_is_the_same_core_as_overrides(release):
    valid = accepted(release, [(bits, name) for name, bits in EACH])
    assert len(valid) == len(EACH)
    for (bits, name), then in valid:
        stored = {key: value for key, value in asdict(then).items() if key in VALUES}
        assert_same(now := resolve(bits, name, overrides=stored), then, stored)
        assert not estimate_resources(now).lacking(boards.load(name).chip)


def test_a_board_file_with_defaults_means_the_cores_that_it_meant(release, tmp_path):
    """Copies of the shipped files, some with UltraRAM, and files that are like them."""
    texts = [(release / "boards" / f"{name}.toml").read_text() for name in BOARDS]
    texts = [text for text in texts if "[defaults.16]" in text]
    for name, bits in EACH:
        start = f'like = "{name}"\ndram.latency_ns = 200\ndram.gbps = 1\n'
        texts.append(f"{start}chip.uram = 48\n[defaults]\n")
        texts += [f"{start}[defaults.{bits}]\n{lines(own)}" for own in drawn(f"{name}{bits}", 6)]
    cases = []
    for number, text in enumerate(texts):
        path = tmp_path / f"{number}.toml"
        path.write_text(text)
        cases += [(bits, str(path), None, {}) for bits in (16, 8)]
        cases += [(8, str(path), None, typed) for typed in drawn(number, 2)]
    valid = accepted(release, cases)
    assert len(valid) > 150
    for case, then in valid:
        assert replace(resolve(*case), gating=0) == then


@pytest.mark.parametrize("name", ["pynq-z2", "kv260"])
def test_a_space_file_holds_only_cores_of_its_time(tmp_path, cli, name):
    path = tmp_path / "space.toml"
    path.write_text(f'board = "{name}"\nin_lanes = 8\nout_lanes = 16\nactivation_kib = 64\n')
    net = small_network(tmp_path / "net.cnna")
    done = cli("dse", net, "--config", path, "--until", "estimate", "-o", tmp_path / "o", "--json")
    assert "add --set plain=0" in done.err
    *points, default = (Config(**point["config"]) for point in done.json["points"])
    assert default == boards.load(name).plain[16]
    assert len(points) == 3 * 2 * 2  # accumulators, buses and clocks
    assert {(p.pairing, p.pumping, p.weight_ports, p.activation_uram) for p in points} == {
        (0, 0, 1, 0)
    }


def test_a_sweep_that_the_first_release_began_resumes_with_its_cores(release, tmp_path, cli):
    net, folder = Path(__file__).parents[1] / "stored/version1/version1.cnna", tmp_path / "sweep"
    arguments = ["dse", net, "--board", "kv260", "--until", "estimate", "-o", folder, "--json"]
    arguments += ["--set", "in_lanes=8", "--set", "out_lanes=16", "--set", "activation_kib=64"]
    arguments += ["--set", "dram_gbps=12", "--set", "dram_latency_ns=200"]
    then = subprocess.check_output([sys.executable, "-m", "cnna", *arguments], cwd=release)
    assert b"pumping" not in then, "that was today's cnna"
    stored = [Config(**point["config"]) for point in json.loads(then)["points"]]
    for _ in range(2):  # the first time rewrites the folder's manifest
        now = cli(*arguments)
        assert "its folder was begun without them" in now.err
        assert len(now.json["points"]) == len(stored)
        assert {Config(**point["config"]) for point in now.json["points"]} == set(stored)
    winner = Config(**json.loads(then)["best"]["config"])
    assert resolve(None, config=folder / "best.earlier-1.toml") == winner
    wider = cli(*arguments, "--set", "plain=0").json["points"]
    assert {point["config"]["pumping"] for point in wider} == {0, 1}
