"""What was found in one picture."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from cnna.errors import CnnaError
from cnna.render import html
from cnna.render.tables import Table, printable
from cnna.vision import drawing

Picture = Image.Image | np.ndarray  # pixels are (rows, columns, 3)
UNSEEN = -1  # the class of a pixel that was cropped away
_SHOWN_SIDE = 960  # a notebook stores every picture that it shows


def class_name(labels: Sequence[str] | None, number: int) -> str:
    return labels[number] if labels else f"class {number}"


@dataclass(frozen=True)
class Detection:
    """One object that a detector found.

    Attributes:
        box: Its (left, top, right, bottom), in the pixels of the upright picture.
        score: The detector's confidence, from 0 to 1.
        class_id: The number of its class.
        label: The name of its class.
    """

    box: tuple[float, ...]
    score: float
    class_id: int
    label: str

    def as_dict(self) -> dict[str, Any]:
        box = list(self.box)
        return {"box": box, "score": self.score, "class": self.class_id, "label": self.label}


class Detections(list[Detection]):
    """A list with a `Detection` for each object, best first. A notebook shows them drawn.

    Attributes:
        picture: The upright picture that they were found in, as a Pillow image.
    """

    def __init__(self, found: Iterable[Detection], picture: Picture | None) -> None:
        super().__init__(found)
        self._picture = picture

    @property
    def picture(self) -> Image.Image | None:
        if isinstance(self._picture, np.ndarray):  # only now, since it costs more than the boxes
            self._picture = Image.fromarray(self._picture)
        return self._picture

    def draw(self) -> Image.Image:
        """Return a copy of the picture with the boxes and their labels, as a Pillow image."""
        if self.picture is None:
            raise CnnaError("these boxes were not found in a picture. Give a picture to draw on.")
        marks = [(it.box, it.class_id, it.label, it.score) for it in self]
        return drawing.with_boxes(self.picture, marks)

    def table(self) -> Table:
        rows = [
            [printable(it.label), f"{it.score:.3f}", *(f"{side:.0f}" for side in it.box)]
            for it in self
        ]
        return Table(["label", ">score", ">left", ">top", ">right", ">bottom"], rows)

    def _repr_html_(self) -> str:
        notes = [] if self else ["Nothing was found."]
        picture = _jpeg(self.draw()) if self.picture else None
        return html.notebook(self.table(), notes, picture=picture)


@dataclass(frozen=True, eq=False, repr=False)
class Mask:
    """The class of each pixel of a picture. A notebook shows it drawn.

    Attributes:
        classes: An array of class numbers, as (rows, columns). It is -1 where the preprocessing
            cropped the picture.
        labels: The names of the classes, or None.
        picture: The upright picture, as a Pillow image.
    """

    classes: np.ndarray
    labels: Sequence[str] | None
    picture: Image.Image

    def draw(self) -> Image.Image:
        """Return a copy of the picture, tinted by class. Class 0 keeps its own colours."""
        return drawing.with_mask(self.picture, self.classes)

    def __repr__(self) -> str:
        shares = ", ".join(f"{label} {share}" for label, share in self._shares())
        return f"<Mask {self.picture.width}x{self.picture.height}: {shares}>"

    def _repr_html_(self) -> str:
        table = Table(["label", ">pixels"], self._shares())
        return html.notebook(table, [], picture=_jpeg(self.draw()))

    def _shares(self) -> list[list[str]]:
        shares = (
            np.bincount(self.classes[self.classes != UNSEEN].astype(np.intp)) / self.classes.size
        )
        return [
            [printable(class_name(self.labels, n)), f"{it:.1%}"]
            for n, it in enumerate(shares)
            if it
        ]


def _jpeg(image: Image.Image) -> bytes:
    image.thumbnail((_SHOWN_SIDE, _SHOWN_SIDE))
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()
