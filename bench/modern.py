"""Today's networks on the RTL: starts, cycles, signal-to-noise and exactness.

    python -m bench.modern [NAME...] [--format F] [--board NAME] [--set KEY=VALUE]

Exits with 1 unless each takes one start and is exact, and at 16 bits has 45 dB in every output.
The models of bench/families.py are calibrated on photos and tried on another. Those of the shared
data are calibrated and tried on their own samples. The first sample also runs on the RTL.
"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import numpy as np
import onnxruntime

import cnna
from bench import families, pretrained
from cnna.cli import options
from cnna.data import read_data
from cnna.graph import reference
from cnna.hardware.settings import resolve
from cnna.network import Preprocessing
from cnna.quantize.quality import signal_to_noise
from cnna.runtime.devices import verilated
from cnna.runtime.devices.simulator import Simulator
from cnna.runtime.driver import Driver

PUBLISHED = pretrained.PHOTOS.parent / "modern"
NAMES = [*families.MODELS, "yolox_nano", "ultraface_rfb", "ppocr_direction"]
LEAST_DB, CALIBRATION_PHOTOS = 45, 8


def case(name: str, folder: Path) -> tuple[Path, np.ndarray, np.ndarray, list[np.ndarray]]:
    """The model, its calibration samples, the samples to try, and float's answers."""
    if name not in families.MODELS:
        x, answers = np.load(PUBLISHED / name / "x.npy"), sorted((PUBLISHED / name).glob("y*.npy"))
        return PUBLISHED / name / "model.onnx", x, x, list(map(np.load, answers))
    model = families.MODELS[name](folder)
    session = onnxruntime.InferenceSession(str(model))
    steps = Preprocessing.for_input(tuple(session.get_inputs()[0].shape[1:]), "torchvision")
    paths = sorted(pretrained.PHOTOS.rglob("*.jpg"))[: CALIBRATION_PHOTOS + 1]
    x = read_data(paths, {"input": steps.shape}, preprocessing=steps).array()
    return model, x[1:], x[:1], session.run(None, {"input": x[:1]})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, metavar="NAME")
    parser.add_argument("--format", default="q2.14")
    parser.add_argument("--folder", type=Path, default=pretrained.CACHE)
    options.add_hardware(parser)
    args = parser.parse_args()

    print("| network | GMAC | starts | M cycles, rtl | worst output, dB | exact |")
    print("| --- | ---: | ---: | ---: | ---: | --- |")
    failed = False
    for name in args.names:
        model, calibration, x, answers = case(name, args.folder)
        net = cnna.export(model, calibration, args.format)
        graph, feeds = net.graph, net.encode(x[:1])
        config = resolve(graph.format.word_bits, **options.hardware(args))
        driver = Driver(Simulator(verilated.library(config), config), config)
        driver.load(graph)
        values, expected = driver.infer(feeds), reference.evaluate(graph, feeds, keep_all=True)
        exact = all(np.array_equal(value, expected[tensor]) for tensor, value in values.items())
        ours = net.predict(x)
        snr = min(map(signal_to_noise, answers, ours if isinstance(ours, list) else [ours]))
        starts = driver.program.starts
        cycles = sum(counts["cycles"] for counts in driver.counters.values())
        driver.device.close()
        print(
            f"| {name} | {graph.total_macs / 1e9:.2f} | {starts} | {cycles / 1e6:.2f} | {snr:.1f} "
            f"| {'yes' if exact else 'NO'} |",
            flush=True,
        )
        failed |= starts != 1 or not exact or (graph.format.bits == 16 and snr < LEAST_DB)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
