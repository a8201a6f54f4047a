"""What an hls4ml model's `compile`, `predict`, `write` and `build` do with `backend="CNNA"`.

hls4ml's graph has lost settings such as dilation. So the network is exported from the Keras or ONNX
model that hls4ml keeps beside that graph, and is checked against it like any other.
"""

from __future__ import annotations

import math
import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from hls4ml.backends.backend import Backend
from hls4ml.backends.fpga.fpga_backend import FPGABackend
from hls4ml.model.flow import register_flow

from cnna.errors import CnnaError

if TYPE_CHECKING:
    from cnna.network import Network

NAME = "CNNA"
_SOURCES = ("KerasModel", "KerasH5", "OnnxModel")
# Other backends take these, and scripts pass them by habit.
_OTHER_BACKENDS_OPTIONS = ("part", "board", "clock_period", "clock_uncertainty", "io_type")
_EXPORT_OPTIONS = ("preprocessing", "labels", "weight_bits", "dense_bits", "first_core")


class CnnaBackend(Backend):
    """It keeps a model's `Network` in that model's `cnna_network`."""

    convert_precision_string = FPGABackend.convert_precision_string

    def __init__(self) -> None:
        super().__init__(NAME)
        self._flow = register_flow("convert", [], backend=NAME)

    def get_default_flow(self) -> str:
        return self._flow

    def create_layer_class(self, layer_class: type) -> type:
        return layer_class

    def create_initial_config(
        self, calibration: Any = None, format: str = "q2.14", **options: Any
    ) -> dict[str, Any]:
        """The converters pass their extra arguments here. They are those of `cnna.export`."""
        exports = {key: options.pop(key) for key in _EXPORT_OPTIONS if key in options}
        if unknown := options.keys() - _OTHER_BACKENDS_OPTIONS:
            raise CnnaError(
                f"the backend {NAME} has no option {min(unknown)!r}. "
                f"Use calibration, format, {', '.join(_EXPORT_OPTIONS)}."
            )
        return {
            "IOType": options.get("io_type") or "io_stream",
            "CNNA": {"calibration": calibration, "format": format, **exports},
        }

    def write(self, model: Any) -> None:
        _export(model, _calibration(model))

    def compile(self, model: Any) -> None:
        """`write` has done the work. hls4ml loads the library named here, and None is none."""

    def build(self, model: Any, **synthesis_options: Any) -> dict[str, Any]:
        """There is nothing to synthesize: one overlay runs any network."""
        if not hasattr(model, "cnna_network") or not _path(model).exists():
            self.write(model)
        return {"path": os.fspath(_path(model)), **model.cnna_network.provenance}

    def predict(self, model: Any, x: Any) -> Any:
        """Exact answers, shaped as hls4ml does: a flat row a sample, and no axis for just one."""
        if not hasattr(model, "cnna_network"):
            raise CnnaError("the hls4ml model is not compiled. Call its compile() first.")
        samples = _unflattened(model.cnna_network, x)
        if model.cnna_network.provenance["timing_only"]:
            warnings.warn(
                f"{_path(model)} is now calibrated on the inputs of this first predict(). "
                "To choose the samples, convert with calibration=.",
                stacklevel=3,
            )
            _export(model, samples)
        results = model.cnna_network.predict(samples)
        rows = [
            y.reshape(len(y), -1) for y in (results if isinstance(results, list) else [results])
        ]
        rows = [y[0] if len(y) == 1 else y for y in rows]
        return rows if len(rows) > 1 else rows[0]


def _path(model: Any) -> Path:
    return Path(model.config.get_output_dir(), f"{model.config.get_project_name()}.cnna")


def _calibration(model: Any) -> Any:
    """What the user gave, or the test bench's inputs, or what an earlier `predict` settled on."""
    config = model.config.config
    given = config.get("CNNA", {}).get("calibration")
    if given is not None or config.get("InputData") is None:
        return getattr(model, "cnna_calibration", None) if given is None else given
    path = Path(config["InputData"])
    if path.suffix.lower() != ".dat":
        return path
    shapes = [tuple(variable.shape) for variable in model.get_input_variables()]
    try:
        ends = np.cumsum([math.prod(shape) for shape in shapes[:-1]], dtype=np.int64)
        parts = np.split(np.loadtxt(path, ndmin=2), ends, axis=1)
        return [x.reshape(len(x), *shape) for x, shape in zip(parts, shapes, strict=True)]
    except (OSError, ValueError) as error:
        raise CnnaError(f"cannot calibrate on {path}: {error}. Give one sample a line.") from None


def _export(model: Any, calibration: Any) -> None:
    from cnna.quantize import export

    config, path = model.config.config, _path(model)
    sources = [config[key] for key in _SOURCES if config.get(key) is not None]
    if not sources:
        raise CnnaError(
            f"the backend {NAME} takes Keras and ONNX models. From PyTorch, write an ONNX file "
            "and give it to cnna.export: see docs/guides/export.md."
        )
    net = export(sources[0], **{**config.get("CNNA", {}), "calibration": calibration})
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CnnaError(
            f"cannot make {path.parent}: {error.strerror}. Change output_dir."
        ) from None
    net.save(path)
    model.cnna_network, model.cnna_calibration = net, calibration


def _unflattened(net: Network, x: Any) -> Any:
    """hls4ml also takes each sample as a flat row."""
    ports = net.graph.inputs
    arrays = list(x) if len(ports) > 1 and isinstance(x, list | tuple) else [x]
    if len(arrays) != len(ports):
        return x
    return [
        np.reshape(array, (-1, *port.shape))
        if np.ndim(array) in (1, 2) and np.shape(array)[-1] == math.prod(port.shape)
        else array
        for array, port in zip(arrays, ports, strict=True)
    ]
