"""Writes the manual's pictures into docs/pictures/. With no option, it draws the diagrams.

--sweep redraws front.png. The manual's is of ResNet-18 in q2.14, from:

    cnna dse resnet18.cnna --board pynq-z2 --until estimate -o SWEEP

--detector redraws boxes.jpg. The manual's is of scikit-image's coffee.png (CC0, by Rachel
Michetti), as Megvii's YOLOX-nano sees it at 224x224 with its first weights:

    cnna export yolox_nano.onnx --detector yolox --preprocess torchvision --calib photos/ \\
        --labels coco.txt -o NET.cnna
"""

from __future__ import annotations

import argparse
import io
import json
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from PIL import Image

import cnna
from docs.tools import diagrams

FOLDER = Path(__file__).resolve().parents[1] / "pictures"
_DPI, _COLOURS = 130, 64  # few colours keep the files small


def front(sweep: Path) -> Figure:
    results = json.loads((sweep / "results.json").read_text(encoding="utf-8"))
    fitting = sorted((p for p in results["points"] if p["fits"]), key=lambda p: p["share"])
    best, (default,) = results["best"], (p for p in fitting if p["default"])

    def places(points: list[dict]) -> tuple[list[float], list[float]]:
        return [p["share"] for p in points], [p["latency_s"] * 1e3 for p in points]

    figure = Figure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.scatter(
        *places(fitting), s=9, color=diagrams.GREY, label=f"{len(fitting)} points that fit"
    )
    pareto = places([p for p in fitting if p["pareto"]])
    axes.step(*pareto, "o-", where="post", ms=4, color=diagrams.BLUE, label="the Pareto front")
    for name, point in (("the board's default", default), ("the winner", best)):
        (x,), (y,) = places([point])
        line = {"arrowstyle": "-", "color": diagrams.INK, "lw": 0.8}
        axes.annotate(f"{name}\n{y:.1f} ms", (x, y), (x, y / 5), ha="center", arrowprops=line)
    ((network,),) = results["networks"].values()
    sources = " and ".join(sorted({p["source"] for p in fitting}))
    axes.set_title(f"{network} on {results['board']} (source: {sources})", loc="left", size=10)
    axes.set(xlabel="use of the chip's scarcest resource", ylabel="latency (ms)", ylim=0)
    axes.set_xlim(right=1.04)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend()
    return figure


def save(figure: Figure, name: str) -> None:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=_DPI)
    picture = Image.open(file).convert("RGB")
    picture.quantize(_COLOURS, Image.Quantize.MAXCOVERAGE).save(FOLDER / name, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sweep", type=Path)
    parser.add_argument("--detector", nargs=2, metavar=("NET.cnna", "PHOTO"))
    args = parser.parse_args()
    for draw in (diagrams.flow, diagrams.core, diagrams.bands, diagrams.power):
        save(draw(), f"{draw.__name__}.png")
    if args.sweep:
        save(front(args.sweep), "front.png")
    if args.detector:
        network, photo = args.detector
        with cnna.Accelerator(backend="ref") as accelerator:
            accelerator.load(network)
            drawn = accelerator.detect(photo).draw()
        drawn.save(FOLDER / "boxes.jpg", quality=80, subsampling=0)


if __name__ == "__main__":
    main()
