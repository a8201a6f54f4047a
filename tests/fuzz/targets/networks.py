"""`.cnna` files, mostly with right checksums. One that loads must pass the check of its program's
bounds, and give the reference's answers on the C core."""

import hashlib
import json
import tempfile
import warnings
import zipfile
from functools import cache
from pathlib import Path

import numpy as np

import cnna
from cnna.graph import Format
from tests import onnx_models
from tests.detectors import picture
from tests.fuzz import archives, models, mutate
from tests.fuzz.toml import ROOT
from tests.fuzz.verdicts import command, expect_equal, no_refusal
from tests.random_networks import random_network

_STORED = [*sorted(ROOT.glob("tests/stored/*/*.cnna")), ROOT / "models/demo/bright_patches.cnna"]
_DRAWN = 30  # of each kind
_MANIFEST = "manifest.json"
_CORES = {bits: cnna.Accelerator(backend="csim", overrides={"word_bits": bits}) for bits in (8, 16)}


def make(rng):
    contents = dict(_seed(rng.choice([rng.choice(_STORED), rng.randrange(2 * _DRAWN)])))
    manifest, roll = json.loads(contents[_MANIFEST]), rng.random()
    if roll < 0.35 and manifest["arrays"]:
        name = rng.choice(list(manifest["arrays"]))
        contents[name] = archives.in_npy(rng, contents[name])
        manifest["arrays"][name] = hashlib.sha256(contents[name]).hexdigest()
    words = mutate.words_in([manifest["layers"], manifest["preprocessing"], "q2.6", "q1.15"])
    if roll > 0.85:
        contents[_MANIFEST] = mutate.document(rng, manifest, words=words)
    else:
        if roll > 0.3:  # part by part, or the small ones would seldom have a turn
            part = rng.choice([*manifest, *["layers"] * 8, "tensors", "preprocessing"])
            manifest[part] = mutate.in_tree(rng, manifest[part], words)
        contents[_MANIFEST] = json.dumps(manifest).encode()
    contents["manifest.sha256"] = hashlib.sha256(contents[_MANIFEST]).hexdigest().encode()
    return {"net.cnna": archives.zipped(rng, contents)}


@models.small_limits
def judge():
    net = cnna.load("net.cnna")
    said = json.loads(zipfile.Path("net.cnna", _MANIFEST).read_bytes())
    if labels := said["labels"]:  # a detector's may leave out the background
        expect_equal(list(net.labels[-len(labels) :]), labels, "the list of labels")
    with no_refusal("a network that loads"):
        command("info", "net.cnna", "--json")
        command("info", "net.cnna")
        answers = models.check_round_trip(net)
        core = _CORES[net.graph.format.word_bits]
        core.load(net)
        np.testing.assert_equal(core.predict(models.samples_for(net)), answers)
    if net.preprocessing:
        picture(30, 20).save("picture.png")
        command("run", "net.cnna", "picture.png", "--backend", "ref")


@cache
def _seed(which):
    if isinstance(which, Path):
        return archives.members(which.read_bytes())
    if which < _DRAWN:
        net, _ = random_network(which, Format(2, 14 - which % 2 * 8), varied=which % 4 > 1)
    else:  # these have most kinds of layer for the host
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            net = cnna.export(*onnx_models.random_model(which))
        net.provenance.pop("quality")
    with tempfile.TemporaryDirectory() as folder:
        net.save(Path(folder, "net.cnna"))
        return archives.members(Path(folder, "net.cnna").read_bytes())
