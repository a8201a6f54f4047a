"""The commands that CI does not run just as the manual has them, by how they start, and why."""

from cnna.hardware.isa import CIRCUIT_KEYS
from tests.cores import CONFIGS
from tests.manual.pages import PAGES, blocks

_SMALL_CORE = " ".join(f"--set {key}={getattr(CONFIGS['4x8'], key)}" for key in CIRCUIT_KEYS)
_SMALL_VGG = "--random-weights --input-shape 32x32x3"

# These run, with more flags at their end.
SHORTENED = {
    "cnna export zoo:vgg16 ": (_SMALL_VGG, "its weights are a download"),
    "cnna train zoo:vgg16 --data pets/": (f"{_SMALL_VGG} --epochs 1", "the same download"),
    "cnna dse net.cnna --board pynq-z2 -o sweep": (
        "--set in_lanes=8 --set out_lanes=16 --until estimate",
        "a whole sweep takes minutes",
    ),
    "cnna synth --board ultra96v2": (
        _SMALL_CORE,
        "Yosys takes minutes, and tests/cli/test_dse.py has this core synthesised anyway",
    ),
    "cnna bench net.cnna": ("--seconds 1", "the simulated board's watts never change"),
    "cnna faults net.cnna": (
        f"{_SMALL_CORE} --injections 20",
        "a campaign takes minutes, and tests/faults/ builds this core for one anyway",
    ),
    "cnna cosim net.cnna photos/": (_SMALL_CORE, "other tests build this core for cocotb anyway"),
}

# These do not run. A `cnna` command is parsed, and Python is compiled.
LEFT_OUT = {
    "make demo": "tests/test_wheel.py runs `cnna demo` from a fresh install",
    "make docs": "`.ci/run` runs it",
    "source .venv/bin/activate": "the tests run in that environment",
    "pip install -e '.[all]'": "`make test` has installed it",
    "pip install 'cnna[onnx,tools] @ git+": "tests/test_wheel.py installs from a git URL",
    "cnna demo": "tests/test_wheel.py runs it after that",
    "import numpy as np\nimport torch\n": "PyTorch is a download of several GB",
    "pip install ultralytics": "it brings PyTorch",
    "from pathlib import Path\n\nfrom ultralytics ": "it needs PyTorch, and downloads weights",
    "cnna train zoo:vgg16 --random-weights": "it needs Fashion-MNIST, and 17 minutes",
    "cnna synth --format q2.6": "Yosys takes minutes, and no other test needs an 8-bit synthesis",
    "dask scheduler": "it needs several machines; tests/dse/test_cluster.py does it on one",
    "dask worker": "as for the scheduler",
    "cnna dse net.cnna -o sweep --scheduler": "as for the scheduler",
    "source /tools/Xilinx/": "Vivado is a stand-in, and on PATH already",
    "pip install /path/to/the/clone": "tests/board/test_pynq.py does it on a board's Python",
    "cd /path/to/the/folder": "the scratch folder is that folder",
    "pip wheel ": "a download",
    "pip download ": "a download",
    'echo "bootargs=': "it changes how the machine boots",
    "reboot": "it reboots the machine",
}


def as_run(command):
    """What CI runs for this command, or None."""
    if command.startswith(tuple(LEFT_OUT)):
        return None
    more = [flags for start, (flags, _) in SHORTENED.items() if command.startswith(start)]
    return " ".join([command, *more])


def stale():
    commands = [command for page in PAGES for block in blocks(page) for command in block.commands]
    return [
        start
        for start in (*SHORTENED, *LEFT_OUT)
        if not any(command.startswith(start) for command in commands)
    ]
