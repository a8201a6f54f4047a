"""Larger test data, kept outside the repository in ../shared/data."""

from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2] / "shared" / "data"
_HARD = "silu_channel_spread focus_silu squeeze_excite mirrored_padding bilinear_into_conv"
_HARD += " unet_mask_and_class boxes_scores_one_tensor"
TODAYS = [
    *(("hard", name) for name in _HARD.split()),
    *(("modern", name) for name in ("ppocr_direction", "ultraface_rfb", "yolox_nano")),
]


def shared_path(*parts):
    """A file or folder of the shared data. Skips the calling test where it is absent."""
    path = ROOT.joinpath(*parts)
    if not path.exists():
        pytest.skip(f"needs {Path('../shared/data', *parts)} beside the checkout")
    return path


def shared_folders(name):
    """The names of the folders in one part of the shared data, for `parametrize`.

    Where the part is absent this gives one skipped case, so that the reason shows.
    """
    names = sorted(path.name for path in (ROOT / name).glob("*") if path.is_dir())
    skip = pytest.mark.skip(reason=f"needs ../shared/data/{name} beside the checkout")
    return names or [pytest.param("absent", marks=skip)]


def shared_case(part, name):
    """The model's file, its samples, and a list of float's answers."""
    folder = shared_path(part, name)
    (model,) = (path for path in folder.glob("model.*") if path.suffix != ".data")
    return model, np.load(folder / "x.npy"), [np.load(y) for y in sorted(folder.glob("y*.npy"))]
