"""From a network's outputs to boxes and masks on a picture, and how accurate those are."""

from cnna.vision.boxes import OVERLAP, SCORE, BoxDecoder, EarlyDecoder, Thresholds
from cnna.vision.masks import MaskDecoder
from cnna.vision.results import Detection, Detections, Mask

__all__ = [
    "OVERLAP",
    "SCORE",
    "BoxDecoder",
    "Detection",
    "Detections",
    "EarlyDecoder",
    "Mask",
    "MaskDecoder",
    "Thresholds",
]
