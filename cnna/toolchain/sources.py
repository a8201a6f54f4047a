"""The one locator of what ships with cnna and is not Python: rtl/, sim/, boards/ and the like."""

from __future__ import annotations

from pathlib import Path

from cnna.errors import CnnaError

_PACKAGE = Path(__file__).resolve().parent.parent


def shipped(name: str) -> Path:
    """The file or folder that a checkout has at `name`, such as "rtl" or "sim/harness.cpp"."""
    in_wheel = _PACKAGE / "_shipped"
    path = (in_wheel if in_wheel.is_dir() else _PACKAGE.parent) / name
    if not path.exists():
        raise CnnaError(f"this copy of cnna lacks {path}. Install it again from a clone.")
    return path


def demo_folder() -> Path:
    """The folder of a small classifier to try cnna with.

    It holds the network as `fashion_vgg.cnna`, its model as `fashion_vgg.onnx`, and `images/`.
    """
    return shipped("models/demo")
