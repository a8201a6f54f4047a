"""What training costs: a step against the float step, and memory against the data's size.

    python -m bench.training_cost step [--format q2.14]
    python -m bench.training_cost memory

Steps of the two kinds alternate, so that other work on the machine slows both alike.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from pathlib import Path

import keras
import numpy as np
from PIL import Image

import cnna
from bench import usage
from bench.training_models import BATCH, small_cnn

ROUNDS = 9
IMAGE_SIDE, IMAGE_COUNTS, CLASSES = 96, (2000, 20000), 4


def models() -> dict[str, tuple[keras.Model, int, int]]:
    """Each with its batch size and its steps in a round."""
    seasoned = small_cnn(batch_norm=True)
    seasoned(np.random.default_rng(0).random((BATCH, 28, 28, 1), np.float32), training=True)
    vgg = keras.applications.VGG16(weights=None, input_shape=(32, 32, 3), classes=10)
    return {
        "small CNN": (small_cnn(batch_norm=False), BATCH, 20),
        "small CNN, trained batch norms": (seasoned, BATCH, 20),
        "small CNN, untrained batch norms": (small_cnn(batch_norm=True), BATCH, 20),
        "VGG16 at 32x32": (vgg, 32, 1),
    }


def step(fmt: str) -> None:
    print(f"| model, at {fmt} | float step | training step | ratio | ratio of CPU time |")
    print("| --- | --- | --- | --- | --- |")
    rng = np.random.default_rng(0)
    for name, (source, batch, steps) in models().items():
        x = rng.random((batch, *source.input_shape[1:]), np.float32)
        y = rng.integers(10, size=batch)
        logits = source.layers[-1].activation is not keras.activations.softmax
        pair = [source, cnna.train.prepare(source, x, fmt)]
        for model in pair:
            loss = keras.losses.SparseCategoricalCrossentropy(from_logits=logits)
            model.compile(keras.optimizers.Adam(1e-4), loss)
            model.train_on_batch(x, y)
        seconds = np.zeros((ROUNDS, len(pair), 2))
        for turn, place in np.ndindex(ROUNDS, len(pair)):
            started = np.array([time.perf_counter(), time.process_time()])
            for _ in range(steps):
                pair[place].train_on_batch(x, y)
            seconds[turn, place] = (time.perf_counter(), time.process_time()) - started
        floats, ours = np.median(seconds, axis=0) / steps
        ratios = " | ".join(f"{ratio:.2f}" for ratio in ours / floats)
        print(f"| {name} | {floats[0] * 1e3:,.1f} ms | {ours[0] * 1e3:,.1f} ms | {ratios} |")


def memory() -> None:
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((IMAGE_SIDE, IMAGE_SIDE, 3)),
            layers.Conv2D(8, 4, strides=4, activation="relu"),
            layers.GlobalAveragePooling2D(),
            layers.Dense(CLASSES),
        ]
    )
    print("| images | as float32 | peak memory |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.save(folder / "model.keras")
        command = ["train", folder / "model.keras", "--data", folder / "images", "--epochs", 1]
        command += ["-o", folder / "net.cnna"]
        for count in IMAGE_COUNTS:
            write_images(folder / "images", count)
            size = count * IMAGE_SIDE**2 * 3 * 4
            _, peak = usage.of_cnna(command, stdout=sys.stderr)
            print(f"| {count:,} | {size / 1e6:,.0f} MB | {peak / 1e6:,.0f} MB |")


def write_images(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    for number in range(count):
        path = folder / str(number % CLASSES) / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(64, size=(8, 8, 3)) + 64 * (number % CLASSES)
        Image.fromarray(pixels.astype(np.uint8)).resize((IMAGE_SIDE, IMAGE_SIDE)).save(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("step", "memory"))
    parser.add_argument("--format", default="q2.14")
    options = parser.parse_args()
    if options.what == "step":
        step(options.format)
    else:
        memory()


if __name__ == "__main__":
    main()
