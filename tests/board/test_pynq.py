"""The runtime where it will live: under the real pynq, and on a board's Python and NumPy."""

import os
import shutil
import subprocess
from itertools import count, islice

import numpy as np
import pytest

import cnna
from cnna.data import read_data_for
from cnna.ops import Host
from cnna.toolchain.sources import shipped
from tests.board import environments
from tests.random_networks import random_network
from tests.test_wheel import assert_light

pytestmark = pytest.mark.slow

IMAGE = {"pip==22.0.2", "packaging==21.3", "numpy==1.21.5", "pillow==9.0.1"}


def run(*command, cwd, **settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "PYTEST"))}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=inherited | settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("name", environments.ENVIRONMENTS)
def test_the_tests_in_on_pynq(name, tmp_path):
    options = ["-q", "--tb=short", "-p", "no:cacheprovider", "--basetemp", tmp_path / "inner"]
    python = environments.python(name)
    printed = run(python, "-m", "pytest", "tests/board/on_pynq", *options, cwd=environments.ROOT)
    assert " passed" in printed


def test_the_plain_install_works_on_the_image_changes_none_of_it_and_answers_as_the_pc(tmp_path):
    clone, programs = tmp_path / "clone", environments.like_the_image(tmp_path / "env")
    litter = shutil.ignore_patterns(".*", "__pycache__", "tests", "bench", "build", "dist")
    shutil.copytree(environments.ROOT, clone, ignore=litter)
    # Kria-PYNQ sets this. pip reads it the wrong way round, and isolates the build.
    (programs.parent / "pip.conf").write_text("[install]\nno-build-isolation = yes\n")
    # What the image has, and then the install as docs/guides/board.md gives it.
    environments.uv("pip", "install", "--python", programs.parent, "numpy==1.21.5")
    before = set(run(programs / "pip", "freeze", "--all", cwd=tmp_path).lower().splitlines())
    assert before >= IMAGE
    run(programs / "pip", "install", "--no-compile", ".", cwd=clone)
    shutil.rmtree(clone)
    after = set(run(programs / "pip", "freeze", "--all", cwd=tmp_path).lower().splitlines())
    assert after >= before
    assert_light(programs.parent)

    def on_the_old_python(net, inputs):
        run(programs / "cnna", "run", net, inputs, "-o", "y.npz", cwd=tmp_path)
        with np.load(tmp_path / "y.npz") as saved:
            return list(saved.values())

    net, images = shipped("models/demo/fashion_vgg.cnna"), shipped("models/demo/images")
    expected = cnna.load(net).predict(read_data_for(cnna.load(net), images).array())
    np.testing.assert_array_equal(on_the_old_python(net, images)[0], expected)
    # Other operators of the host's, such as tanh, differ in the last bit between versions of NumPy.
    cases = map(random_network, count())
    on_core = (c for c in cases if not any(isinstance(each, Host) for each in c[0].graph.layers))
    for net, x in islice(on_core, 4):
        net.save(tmp_path / "net.cnna")
        np.save(tmp_path / "x.npy", x)
        y = net.predict(x)
        np.testing.assert_equal(
            on_the_old_python("net.cnna", "x.npy"), y if isinstance(y, list) else [y]
        )
