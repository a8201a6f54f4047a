"""Images as people save them, and the resize and crop of a `Preprocessing`."""

from __future__ import annotations

import struct
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from cnna.errors import CnnaError
from cnna.network import Preprocessing
from cnna.network.preprocessing import LETTERBOX_GREY

SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp")
MAX_PIXELS = 1 << 27

_FORMATS = ("JPEG", "PNG", "BMP")
_DECODE_ERRORS = (OSError, SyntaxError, ValueError, EOFError, struct.error)
_FILTERS_LOCK = threading.Lock()  # all threads share the filters of warnings
_ORIENTATION_TAG = 0x0112
# Pillow's constants go by name here: its enums are newer than the 9.0 that some boards have.
_UPRIGHT = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_270",
    7: "TRANSVERSE",
    8: "ROTATE_90",
}


def read_image(path: Path) -> Image.Image:
    """An upright image of 8-bit grey or RGB. Alpha is dropped, as Keras and torchvision drop it."""
    with opened(path) as image:
        return _plain(image)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """The image as it is stored, of which only the header has been read."""
    with _decoding(path), Image.open(path, formats=_FORMATS) as image:
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        yield image


def turned_upright(image: Image.Image) -> Image.Image:
    turn = _turn_upright(image)
    return image if turn is None else image.transpose(getattr(Image, turn))


def upright_size(path: Path) -> tuple[int, int]:
    """The width and height of what `read_image` gives."""
    with opened(path) as image:
        sideways = _turn_upright(image) in [_UPRIGHT[tag] for tag in (5, 6, 7, 8)]
        return (image.height, image.width) if sideways else image.size


def upright(image: Image.Image, name: object) -> Image.Image:
    """What `read_image` would give for the file of this image, which stays as it is."""
    with _decoding(name):
        try:
            return _plain(image)
        except (AssertionError, AttributeError):  # how Pillow meets a file that is closed
            raise CnnaError(
                f"{name} was closed before its pixels were read. Keep it open, or give its path."
            ) from None


@contextmanager
def _decoding(name: object) -> Iterator[None]:
    try:
        # Pillow warns of large images and odd metadata; the first are limited here.
        with _FILTERS_LOCK, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")
            yield
    except Image.DecompressionBombError:
        raise CnnaError(
            f"{name} is past the limit of {MAX_PIXELS:,} pixels. Save a smaller copy."
        ) from None
    except UnidentifiedImageError:
        raise CnnaError(
            f"{name} is not a JPEG, PNG or BMP image. Save it as one of those, or leave it out."
        ) from None
    except _DECODE_ERRORS as error:
        reason = getattr(error, "strerror", None) or error
        raise CnnaError(
            f"cannot read the image {name}: {reason}. Copy it again, or leave it out."
        ) from None


def _plain(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    if not image.width * image.height:
        raise ValueError("it has no pixels")
    image.load()
    turn = _turn_upright(image)
    plain = _eight_bits(image)
    plain.info = {}  # or a crop of it would be turned a second time
    return plain if turn is None else plain.transpose(getattr(Image, turn))


def fit_image(image: Image.Image, steps: Preprocessing, name: object) -> np.ndarray:
    """Resized, and then cropped or padded pixels, as (rows, columns, depth)."""
    left, top, columns, rows = steps.placement(*image.size)
    if rows * columns > MAX_PIXELS:
        raise CnnaError(
            f"{name} would be resized to {columns}x{rows}, past the limit of {MAX_PIXELS:,} "
            "pixels. Crop it first."
        )
    if image.mode != (mode := "L" if steps.depth == 1 else "RGB"):  # or Pillow would copy it
        image = image.convert(mode)
    image = image.resize((columns, rows), getattr(Image, steps.interpolation.upper()))
    height, width = steps.size
    if image.size != (width, height):
        whole = Image.new(image.mode, (width, height), (LETTERBOX_GREY,) * steps.depth)
        whole.paste(image, (left, top))
        image = whole
    return np.asarray(image).reshape(height, width, steps.depth)


def needs_only_borders(frame: object, steps: Preprocessing) -> bool:
    """Whether it is one frame of RGB pixels, which the input holds whole and at its own size."""
    if not (isinstance(frame, np.ndarray) and frame.dtype == np.uint8 and frame.ndim == 3):
        return False
    rows, columns, depth = frame.shape
    # With a side as short as channels are, the axes could be read otherwise.
    if not (
        depth == steps.depth == 3 and 4 < rows <= steps.size[0] and 4 < columns <= steps.size[1]
    ):
        return False
    return steps.placement(columns, rows)[2:] == (columns, rows)


def with_borders(frame: np.ndarray, steps: Preprocessing) -> tuple[np.ndarray, np.ndarray]:
    """What `fit_image` gives for a frame that `needs_only_borders`, and the frame's part of it."""
    left, top, columns, rows = steps.placement(*frame.shape[1::-1])
    whole = np.empty((*steps.size, 3), np.uint8)
    band = whole[top : top + rows]
    for border in (whole[:top], whole[top + rows :], band[:, :left], band[:, left + columns :]):
        border.fill(LETTERBOX_GREY)
    own = band[:, left : left + columns]
    if frame.strides[1:] == own.strides[1:]:
        own[:] = frame
    else:  # as OpenCV's frame[..., ::-1], which NumPy would copy three bytes at a time
        for channel in range(3):
            own[..., channel] = frame[..., channel]
    return whole, own


def _turn_upright(image: Image.Image) -> str | None:
    # ImageOps.exif_transpose also rewrites the metadata, and fails where a camera's is malformed.
    try:
        return _UPRIGHT.get(image.getexif().get(_ORIENTATION_TAG, 1))
    except _DECODE_ERRORS:
        return None


def _eight_bits(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's own conversion would clip
        deep = np.asarray(image, np.int32).clip(0, 0xFFFF)
        return Image.fromarray(((deep + 128) // 257).astype(np.uint8))
    if image.mode in ("La", "RGBa"):  # colours multiplied by alpha, which no file holds
        image = image.convert(image.mode.upper())
    return image.convert("L" if image.mode in ("1", "L", "LA") else "RGB")
