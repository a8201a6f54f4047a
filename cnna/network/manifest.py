"""A network as JSON and named arrays, and back. docs/reference/file-format.md describes them."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np

from cnna.errors import CnnaError
from cnna.graph import Format, Graph, Layer, Port, Quantization, Tensor
from cnna.graph.stored import PLAIN, Form, with_tuples
from cnna.network.detector import Detector
from cnna.network.preprocessing import Preprocessing
from cnna.ops import KINDS

Json = dict[str, Any]
Arrays = dict[str, np.ndarray]

_COMMON: dict[str, Form] = dict.fromkeys(("name", "op", "inputs", "output"), PLAIN)


def describe(
    graph: Graph,
    preprocessing: Preprocessing | None,
    labels: tuple[str, ...] | None,
    provenance: Json,
    detector: Detector | None = None,
) -> tuple[Json, Arrays]:
    arrays: Arrays = {}

    def store(array: np.ndarray) -> str:
        member = f"arrays/{len(arrays)}.npy"
        arrays[member] = array
        return member

    def describe_layer(layer: Layer) -> Json:
        forms = {**_COMMON, **layer.stored}.items()
        return {"kind": layer.kind} | {n: form.write(getattr(layer, n), store) for n, form in forms}

    def describe_tensor(tensor: Tensor) -> Json:
        if tensor.quantization is None:
            return {"shape": tensor.shape, "scale": None}
        scale, zero_point = (
            entries[0] if len(entries) == 1 else store(np.array(entries))
            for entries in (tensor.quantization.scales, tensor.quantization.zero_points)
        )
        own_format = {} if tensor.format == graph.format else {"format": str(tensor.format)}
        return {"shape": tensor.shape, "scale": scale, "zero_point": zero_point, **own_format}

    # Only a file that needs version 3 has it, so that an older cnna still opens all others.
    steps = None if preprocessing is None else asdict(preprocessing)
    if steps and not steps["letterbox"]:
        del steps["letterbox"]
    description = {
        "format_version": 3 if detector or "letterbox" in (steps or ()) else 2,
        "format": str(graph.format),
        "inputs": [asdict(port) for port in graph.inputs],
        "outputs": [asdict(port) for port in graph.outputs],
        "tensors": {name: describe_tensor(tensor) for name, tensor in graph.tensors.items()},
        "layers": list(map(describe_layer, graph.layers)),
        "preprocessing": steps,
        **({"detector": asdict(detector)} if detector else {}),
        "labels": labels,
        "provenance": provenance,
    }
    return description, arrays


def rebuild(
    description: Json, arrays: Arrays
) -> tuple[Graph, Preprocessing | None, tuple[str, ...] | None, Json, Detector | None]:
    """The inverse of `describe`."""

    def rebuild_layer(entry: Json) -> Layer:
        if entry["kind"] not in KINDS:
            raise CnnaError(f"this version of cnna has no operator {entry['kind']!r}. Update cnna.")
        kind = KINDS[entry["kind"]]
        forms = {**_COMMON, **kind.stored}.items()
        given = [(name, form) for name, form in forms if name in entry or not form.optional]
        return kind(**{name: form.read(entry[name], arrays) for name, form in given})

    def rebuild_tensor(entry: Json) -> Tensor:
        """Version 1 has no zero points."""
        shape = with_tuples(entry["shape"])
        if entry["scale"] is None:
            return Tensor(shape)
        scales, zero_points = (
            tuple(arrays[term].tolist()) if isinstance(term, str) else (term,)
            for term in (entry["scale"], entry.get("zero_point", 0))
        )
        own_format = Format.parse(entry["format"]) if "format" in entry else fmt
        return Tensor(shape, Quantization(own_format, scales, zero_points))

    fmt = Format.parse(description["format"])
    graph = Graph(
        quantized_to=fmt,
        tensors={name: rebuild_tensor(entry) for name, entry in description["tensors"].items()},
        layers=tuple(map(rebuild_layer, description["layers"])),
        inputs=tuple(Port(**with_tuples(port)) for port in description["inputs"]),
        outputs=tuple(Port(**with_tuples(port)) for port in description["outputs"]),
    )
    steps = description["preprocessing"]
    preprocessing = None if steps is None else Preprocessing(**steps)
    detector = Detector(**description["detector"]) if "detector" in description else None
    labels = with_tuples(description["labels"])
    if labels is not None and (type(labels) is not tuple or set(map(type, labels)) - {str}):
        raise TypeError("its labels are not a list of names")
    return graph, preprocessing, labels, dict(description["provenance"]), detector
