"""Boxes and masks drawn over a picture."""

from __future__ import annotations

import colorsys
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cnna.render.tables import printable

Mark = tuple[Sequence[float], int, str, float]  # a box, its class, its label and its score
_GOLDEN_TURN = 0.381966  # keeps the hues of any run of classes apart
_LONGEST_LABEL = 40


def with_boxes(picture: Image.Image, marks: Sequence[Mark]) -> Image.Image:
    """The first marks lie on top."""
    drawn = picture.convert("RGB")
    pen, thickness = ImageDraw.Draw(drawn), max(round(max(drawn.size) / 400), 1)
    font = _font(6 + 4 * thickness)
    for (left, top, right, bottom), number, label, score in reversed(marks):
        edges = [
            int(left),
            int(top),
            max(int(right) - 1, int(left)),
            max(int(bottom) - 1, int(top)),
        ]
        pen.rectangle(edges, outline=_colour(number), width=thickness)
        caption = f"{_legible(label, font)} {score:.2f}"
        width, height = (side + 2 for side in pen.textbbox((0, 0), caption, font)[2:])
        x, y = max(min(edges[0], drawn.width - width), 0), max(edges[1] - height, 0)
        pen.rectangle([x, y, x + width, y + height], fill=_colour(number))
        pen.text((x + 1, y), caption, fill="black", font=font)
    return drawn


def with_mask(picture: Image.Image, classes: np.ndarray) -> Image.Image:
    palette = np.array([_colour(n) for n in range(max(classes.max(), 0) + 1)], np.uint8)
    drawn = picture.convert("RGB")
    opacity = Image.fromarray((classes > 0) * np.uint8(128))
    drawn.paste(Image.fromarray(palette[classes]), mask=opacity)
    return drawn


def _colour(number: int) -> tuple[int, ...]:
    return tuple(round(255 * it) for it in colorsys.hsv_to_rgb(number * _GOLDEN_TURN % 1, 0.7, 1))


@lru_cache
def _font(size: int) -> Any:
    with suppress(OSError, ImportError):  # most systems have it, and it knows many scripts
        return ImageFont.truetype("DejaVuSans.ttf", size)
    with suppress(TypeError, ImportError):  # before Pillow 10.1, its own font has only one size
        return ImageFont.load_default(size)
    return ImageFont.load_default()


def _legible(label: str, font: Any) -> str:
    """One line, in which a character that the font lacks is spelled as an escape."""
    text = printable(label if len(label) <= _LONGEST_LABEL else f"{label[:_LONGEST_LABEL]}...")
    return "".join(c if c.isascii() or _has(font, c) else ascii(c)[1:-1] for c in text)


def _has(font: Any, character: str) -> bool:
    if not isinstance(font, ImageFont.FreeTypeFont):
        return False
    return bytes(font.getmask(character)) != bytes(font.getmask("\uffff"))  # which no font has
