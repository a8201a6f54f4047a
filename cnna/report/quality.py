"""What quantizing cost a network. docs/reference/results.md explains each figure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class LayerQuality:
    name: str
    op: str
    snr_db: float
    saturated: float


@dataclass(frozen=True)
class OutputQuality:
    """A channel with too few values other than zero is not judged, and has None."""

    name: str
    snr_db: float
    channel_snr_db: list[float | None]


@dataclass(frozen=True)
class Quality:
    """A network's provenance keeps it as JSON."""

    source: str
    samples: int
    snr_db: float
    sample_snr_db: list[float]
    worst_layer: str
    layers: list[LayerQuality]
    outputs: list[OutputQuality] = field(default_factory=list)

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Quality:
        layers = [LayerQuality(**layer) for layer in stored["layers"]]
        outputs = [OutputQuality(**output) for output in stored.get("outputs", ())]
        return cls(**{**stored, "layers": layers, "outputs": outputs})
