"""A quantized network as users hold it: arrays in, arrays out, and a file to keep it in."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Graph, blocks, reference
from cnna.graph.validate import validate
from cnna.network import archive, jupyter, manifest
from cnna.network.detector import FAMILIES, Detector
from cnna.network.levels import picture_of
from cnna.network.preprocessing import Preprocessing
from cnna.network.samples import samples_by_port

_ENCODE_VALUES = 1 << 20  # quantizing takes a float64 copy, so it goes a piece at a time


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A quantized network: everything that decides the answers, and nothing about the hardware.

    Get one from `cnna.export`, `cnna.load` or training. It runs on any core through an
    `Accelerator`, and on any computer through `predict`, with the same answers bit for bit.

    Attributes:
        preprocessing: How a picture becomes the network's input, or None if it takes only arrays.
        labels: The names of the classes in the model's order, or None.
        provenance: A dict that says where the network came from. It holds the export's
            `"warnings"`, each layer's signal-to-noise under `"quality"`, and for a trained
            network the history under `"training"`.
    """

    graph: Graph
    preprocessing: Preprocessing | None = None
    labels: tuple[str, ...] | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    detector: Detector | None = None

    def __post_init__(self) -> None:
        validate(self.graph)
        shapes = [port.shape for port in self.graph.inputs]
        if self.preprocessing is not None and shapes != [self.preprocessing.shape]:
            raise CnnaError(
                f"the preprocessing makes one image of shape {self.preprocessing.shape}, but the "
                f"network takes {' and '.join(map(str, shapes))}. Export it without preprocessing."
            )
        if (picture := picture_of(self.graph, self.preprocessing)) or self.graph.picture:
            object.__setattr__(self, "graph", replace(self.graph, picture=picture))
        if self.detector is not None:
            self._check_detector(self.detector)
        if self.labels is not None:
            names = checked_labels(tuple(map(str, self.labels)), self.graph, self.detector)
            object.__setattr__(self, "labels", names)

    def _check_detector(self, detector: Detector) -> None:
        if detector.kind not in FAMILIES:
            raise CnnaError(f"this version of cnna has no detector {detector.kind!r}. Update cnna.")
        shapes = [port.shape for port in self.graph.outputs]
        if not (self.preprocessing and detector.fits(shapes, self.preprocessing.size)):
            raise CnnaError(f"the network is no {detector.kind} detector. Export it anew.")

    def predict(self, x: Any) -> Any:
        """Compute the accelerator's exact answers in NumPy, with no hardware.

        Args:
            x: An array of samples as the source model takes them, so already preprocessed and
                in its layout. The first axis counts the samples, and a single sample may leave
                it out. For several inputs, give a list of arrays or a dict by name.

        Returns:
            A float32 array in the source model's layout, whose first axis counts the samples.
            A network with several outputs gives a list of such arrays.

        Raises:
            CnnaError: If `x` does not suit the network's inputs.
        """
        return self.decode(reference.evaluate(self.graph, self.encode(x)))

    def encode(self, x: Any) -> dict[str, np.ndarray]:
        """Check and quantize samples, giving the input tensors by name.

        `x` has the source model's layout and a leading sample axis, which one sample may leave
        out. Several inputs come as a list, or as a dict by name.
        """
        feeds = {}
        for port, samples in zip(
            self.graph.inputs, samples_by_port(x, self.graph.inputs), strict=True
        ):
            tensor = self.graph.tensors[port.tensor]
            feeds[port.tensor] = np.concatenate(
                [
                    reference.stored_values(
                        self.graph, port.tensor, port.to_tensor(samples[part], tensor)
                    )
                    for part in blocks(len(samples), _ENCODE_VALUES // samples[0].size)
                ]
            )
        return feeds

    def decode(self, values: Mapping[str, np.ndarray]) -> Any:
        """Output tensors to float32 in the source model's layout; a list if there are several."""
        outputs = [
            np.ascontiguousarray(
                port.from_tensor(
                    reference.real_values(self.graph, port.tensor, values[port.tensor])
                )
            )
            for port in self.graph.outputs
        ]
        return outputs[0] if len(outputs) == 1 else outputs

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the network to a `.cnna` file, which this release and every later one can load.

        Args:
            path: The file to write. If writing fails, an earlier file of that name stays whole.
        """
        parts = self.graph, self.preprocessing, self.labels, self.provenance, self.detector
        archive.write(path, *manifest.describe(*parts))

    def __repr__(self) -> str:
        graph = self.graph
        inputs, outputs = (
            ", ".join(str(port.shape) for port in ports) for ports in (graph.inputs, graph.outputs)
        )
        macs = graph.total_macs
        layers = "1 layer" if len(graph.layers) == 1 else f"{len(graph.layers)} layers"
        return f"<Network {graph.format}: {inputs} -> {outputs}, {layers}, {macs:,} MACs>"

    def _repr_html_(self) -> str:
        return jupyter.page(self.graph, repr(self)[1:-1])


def checked_labels(
    labels: Sequence[str], graph: Graph, detector: Detector | None
) -> tuple[str, ...]:
    """The labels, if there is one for each class of the first output or of the detector."""
    if detector:
        return detector.class_names(labels, graph)
    output = graph.outputs[0]
    if classes := graph.classes.get(output.tensor):
        counts, fault = [classes], f"numbers {classes} classes. Give one label for each"
    else:
        counts = [size for size in output.shape if size > 1] or [1, 2]
        fault = f"has the shape {output.shape}. Give one label for each score"
    if len(labels) not in counts:
        raise CnnaError(
            f"there are {len(labels)} labels, but the network's output {fault}, "
            "in the model's order."
        )
    return tuple(labels)


def load(path: str | os.PathLike[str]) -> Network:
    """Read a network from a `.cnna` file. Nothing in the file is run as code.

    Args:
        path: A file that this release of cnna, or an earlier one, wrote.

    Returns:
        The network, checked and ready to run.

    Raises:
        CnnaError: If the file is missing or damaged, or needs a later release.
    """
    description, arrays = archive.read(path)
    try:
        return Network(*manifest.rebuild(description, arrays))
    except CnnaError as error:
        raise CnnaError(f"cannot load {path}: {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise archive.damaged(path, f"its manifest describes no network: {error!r}") from None
