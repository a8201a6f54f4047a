"""The memory of `cnna export` where a map is as large as the limits allow.

    python -m bench.large_maps [MODEL ...] [--side 8000] [--format q2.14]

Each model is exported by a process of its own, from a folder of two pictures.
"""

from __future__ import annotations

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

from bench import usage
from tests.large_models import NAMES, large_model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=NAMES, help=", ".join(NAMES))
    parser.add_argument("--side", type=int, default=8000)
    parser.add_argument("--format", default="q2.14")
    options = parser.parse_args()
    print(f"the largest map takes {16 * options.side**2 / 1e9:.2f} GB in float32")
    with tempfile.TemporaryDirectory() as temporary:
        model, net, pictures = (Path(temporary, name) for name in ("m.onnx", "m.cnna", "pictures"))
        pictures.mkdir()
        for number, pixels in enumerate(np.random.default_rng(0).random((2, 224, 224, 3)) * 256):
            Image.fromarray(pixels.astype(np.uint8)).save(pictures / f"{number}.png")
        command = ["export", model, "-o", net]
        command += ["--calib", pictures, "--preprocess", "unit", "--format", options.format]
        command += ["--input-shape", f"3,{options.side},{options.side}"]
        for name in options.models:
            onnx.save(large_model(name), model)
            seconds, peak = usage.of_cnna(command, stdout=subprocess.DEVNULL)
            print(f"{name}: peak {peak / 1e9:.2f} GB, {seconds:.0f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
