"""Finding the pictures of a data set, and the file of annotations that goes with each."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cnna.data import folders, images
from cnna.errors import CnnaError

MANY_BOXES = 0.1  # a share that is past chance, and so tells of the whole data set
_PICTURE_FOLDERS = ("images", "jpegimages", "imgs", "img")


@dataclass(frozen=True, eq=False)
class TrueBoxes:
    """One picture's. `rows` has left, top, width, height, class, area, and 1 for a crowd."""

    picture: Path
    size: tuple[int, int]  # its width and height, upright
    rows: np.ndarray

    @classmethod
    def of(cls, picture: Path, size: tuple[int, int], rows: Sequence[Sequence[float]]) -> TrueBoxes:
        return cls(picture, size, np.array(rows, np.float64).reshape(-1, 7))

    @property
    def shares(self) -> np.ndarray:
        """Left, top, width and height, in fractions of the picture."""
        return self.rows[:, :4] / (self.size * 2)


def subfolder(folder: Path, names: Sequence[str]) -> Path | None:
    """The first of these names that it has, in any case."""
    found = {it.name.lower(): it for it in folders.entries(folder)[1]}
    return next((found[name] for name in names if name in found), None)


def split_folder(folder: Path, split: str | None, notes: list[str]) -> Path:
    """The subfolder for the split, such as val or val2017, or the folder itself if it has none."""
    names = {re.sub(r"(?<=[a-z])(?=[0-9])", " ", it.name): it for it in folders.entries(folder)[1]}
    splits = [name for name in names if folders.is_split(name.split(" ")[0])]
    return names[folders.choose_split(splits, split, folder, notes)] if splits else folder


def paired(
    data: Path, beside: Sequence[str], suffixes: Sequence[str], split: str | None, notes: list[str]
) -> list[tuple[Path, Path | None]]:
    """Each picture, with the file of the same name below a folder that is named in `beside`.

    Without such a folder, that file lies next to its picture.
    """
    if not subfolder(data, _PICTURE_FOLDERS):
        data = split_folder(data, split, notes)
    pictures = split_folder(subfolder(data, _PICTURE_FOLDERS) or data, split, notes)
    partners = _partner_folder(pictures, beside)
    files = [it for it in folders.files_below(pictures) if it.suffix.lower() in images.SUFFIXES]
    if not files:
        raise CnnaError(f"{pictures} holds no JPEG, PNG or BMP images. Name a folder that does.")
    others = defaultdict(list)
    for file in folders.files_below(partners):
        is_picture = partners == pictures and file.suffix.lower() in images.SUFFIXES
        if file.suffix.lower() in suffixes and not is_picture:
            others[file.relative_to(partners).with_suffix("")].append(file)
    pairs: list[tuple[Path, Path | None]] = []
    for file in files:
        name = file.relative_to(pictures)
        spellings = (name.with_name(it) for it in (name.stem, name.name, f"{name.stem}_mask"))
        found = [other for spelling in spellings for other in others.get(spelling, ())]
        if len(found) > 1:
            raise CnnaError(f"both {found[0]} and {found[1]} would annotate {file}. Keep one.")
        pairs.append((file, found[0] if found else None))
    unused = {it for same in others.values() for it in same} - {it for _, it in pairs}
    if strays := sorted(
        it for it in unused if it.stem.lower() != "classes" and partners != pictures
    ):
        notes.append(f"Left out for want of a picture: {listed(strays)}.")
    return pairs


def listed(files: Sequence[Path]) -> str:
    return f"{files[0]}" + (f" and {len(files) - 1:,} more" if files[1:] else "")


def _partner_folder(pictures: Path, names: Sequence[str]) -> Path:
    """As `labels/val` is to `images/val`."""
    whole = pictures.absolute()
    for top in (whole, whole.parent):
        if top.name.lower() in _PICTURE_FOLDERS and (found := subfolder(top.parent, names)):
            twin = found / whole.relative_to(top)
            return twin if twin.is_dir() else found
    return pictures
