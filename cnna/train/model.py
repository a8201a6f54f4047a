"""The trainable model. It has two passes over one set of variables.

The training pass is TensorFlow in float32, rounding where the core rounds. The evaluation pass is
the exported network itself, lowered from the variables and run by the exact reference.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from cnna.errors import CnnaError
from cnna.graph import Graph, Layer, Port, Weighted, reference, unused_name
from cnna.graph.scaling import Follows, copies
from cnna.network import Network
from cnna.quantize.lowering import fixed_point_tensors, lower
from cnna.train import twins
from cnna.train.plan import Plan
from cnna.train.scales import Scales, rounded


@dataclass(eq=False)
class _Lowered:
    """The last network, and the variables' values that it came from."""

    values: list[np.ndarray]
    network: Network


@keras.saving.register_keras_serializable("cnna")
class QuantizedModel(keras.Model):
    """A `keras.Model` that trains in fixed point. `cnna.train.prepare` makes one.

    Its inputs and outputs are laid out as the source model's. `fit` and
    `model(x, training=True)` run the training pass, which rounds where the accelerator rounds
    and has gradients. `predict`, `evaluate` and `model(x)` give the accelerator's exact answers.

    To load one that was saved as a `.keras` file, import this class first.
    """

    def __init__(self, plan: Plan, name: str | None = None, trainable: bool = True) -> None:
        super().__init__(name=name, dtype="float32")
        self.plan = plan
        self.supports_jit = False  # XLA cannot call the reference
        self.scales = Scales(plan, "scales")
        self.convolutions: list[twins.Convolution] = []
        taken = {self.scales.name}
        for layer in plan.graph.weighted_layers:
            # Keras allows no slash in a name, and ONNX files are full of them.
            taken.add(own := unused_name(layer.name.replace("/", "_"), taken))
            self.convolutions.append(twins.trainable(layer, plan, own))
        self._lowered: _Lowered | None = None
        self.trainable, self.built = trainable, True

    def call(self, inputs: Any, training: bool = False) -> Any:
        """With `training` this is the training pass; without, the accelerator's exact answer."""
        graph = self.plan.graph
        if training:
            tensors = self.training_pass(inputs)
            outputs = [_from_tensor(port, tensors[port.tensor]) for port in graph.outputs]
        else:
            kinds = [tf.float32] * len(graph.outputs)
            exact = tf.numpy_function(self._predict_exactly, self._by_port(inputs), kinds)
            outputs = [
                tf.ensure_shape(y, (None, *port.shape))
                for y, port in zip(tf.nest.flatten(exact), graph.outputs, strict=True)
            ]
        return outputs[0] if len(outputs) == 1 else outputs

    def to_network(self) -> Network:
        """Quantize the present weights into a network for the accelerator.

        Returns:
            A `cnna.Network` with exactly the answers of this model's `predict`. Further training
            does not change it.

        Raises:
            CnnaError: If training has left NaN or infinity in the weights.
        """
        return replace(self._network(), provenance=copy.deepcopy(self.plan.provenance))

    def integers(self, x: Any) -> dict[str, np.ndarray]:
        """Compute the integers that the accelerator would hold in every layer.

        Args:
            x: Samples, as `cnna.Network.predict` takes them.

        Returns:
            Each fixed-point tensor by its name, as (samples, channels, rows, columns).
        """
        net = self._network()
        tensors = reference.evaluate(net.graph, net.encode(x), keep_all=True)
        return {name: tensors[name] for name in fixed_point_tensors(net.graph)}

    def float_graph(self) -> Graph:
        """The master weights, with the batch norms folded."""
        folded = {part.form.output: part.folded() for part in self.convolutions}
        graph = self.plan.graph
        return replace(graph, layers=tuple(folded.get(old.output, old) for old in graph.layers))

    def training_pass(self, inputs: Any, learning: bool = True) -> dict[str, tf.Tensor]:
        """Every tensor by name, in its stored shape. Scales and norms move only if `learning`."""
        graph, places = self.plan.graph, self.plan.scale_places
        convolutions = {part.form.output: part for part in self.convolutions}
        levels = self.scales.levels()
        values: dict[str, tf.Tensor] = {}  # maps have their channels last, for TensorFlow
        unrounded = {}
        learned: set[str] = set()  # no gradient goes back past these, not even to a scale

        def round_as(name: str, y: tf.Tensor) -> tf.Tensor:
            step = levels[name].step if name in learned else tf.stop_gradient(levels[name].step)
            return rounded(y, replace(levels[name], step=step))

        def store(name: str, y: tf.Tensor, is_rounded: bool = False) -> None:
            shape = graph.shape(name)
            y = tf.ensure_shape(y, (None, *(shape[1:] + shape[:1] if len(shape) == 3 else shape)))
            if name in places and not is_rounded:
                unrounded[name], y = y, round_as(name, y)
            values[name] = y

        for port, x in zip(graph.inputs, self._by_port(inputs), strict=True):
            store(port.tensor, twins.channels_last(_to_tensor(port, x, graph.shape(port.tensor))))
        for layer in graph.layers:
            name, operands = layer.output, [values[source] for source in layer.inputs]
            learns = name in convolutions and convolutions[name].trainable_weights
            if learns or learned.intersection(layer.inputs):
                learned.add(name)
            if isinstance(layer, Weighted):
                steps = [tf.stop_gradient(levels[source].step) for source in layer.inputs]
                store(name, convolutions[name](operands, steps=steps, learning=learning))
            elif layer.is_maximum and layer.inputs[0] in unrounded:
                # Rounding keeps the order, so it can wait until the pool has left fewer values.
                pooled = twins.run(layer, [unrounded[layer.inputs[0]]])
                store(name, round_as(name, pooled), is_rounded=True)
            elif name not in places and _weaves(layer):
                store(name, round_as(name, twins.run(layer, operands)), is_rounded=True)
            else:
                copied = copies(layer.scale_rule) and (
                    name not in places or all(places.get(it) == places[name] for it in layer.inputs)
                )
                store(name, twins.run(layer, operands), is_rounded=copied)
        if learning and self.plan.auto_scale and self.scales.trainable:
            self.scales.follow(unrounded)
        return {name: twins.channels_first(y) for name, y in values.items()}

    def get_config(self) -> dict[str, Any]:
        return {
            "plan": self.plan.to_json(),
            "name": self.name,
            "trainable": self.trainable,
            "frozen": [layer.name for layer in self.layers if not layer.trainable],
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> QuantizedModel:
        model = cls(Plan.from_json(config["plan"]), config["name"], config["trainable"])
        for name in config["frozen"]:
            model.get_layer(name).trainable = False
        return model

    def _network(self) -> Network:
        # Anything may assign to a variable, so only the values tell whether lowering is due.
        values = [variable.numpy() for variable in self.weights]
        if self._lowered is None or not all(map(np.array_equal, values, self._lowered.values)):
            if not all(np.isfinite(value).all() for value in values):
                raise CnnaError(
                    "training has left NaN or infinity in the weights. Lower the learning rate."
                )
            plan = self.plan
            scales = self.scales.by_tensor() if plan.auto_scale else None
            graph = lower(self.float_graph(), plan.format, scales, plan.zero_points, plan.wide)
            self._lowered = _Lowered(values, Network(graph, plan.preprocessing, plan.labels))
        return self._lowered.network

    def _predict_exactly(self, *arrays: np.ndarray) -> Any:
        return self._network().predict(list(arrays))

    def _by_port(self, inputs: Any) -> list[tf.Tensor]:
        ports = self.plan.graph.inputs
        names = [port.name for port in ports]
        by_name = isinstance(inputs, Mapping) and set(inputs) == set(names)
        arrays = [inputs[name] for name in names] if by_name else tf.nest.flatten(inputs)
        if len(arrays) != len(ports) or (isinstance(inputs, Mapping) and not by_name):
            raise CnnaError(f"the model's inputs are {names}. Give a list, or a dict by name.")
        return [_checked(port, array) for port, array in zip(ports, arrays, strict=True)]


def _weaves(layer: Layer) -> bool:
    """Whether a channel of its output draws on several, whose levels may differ."""
    rule = layer.scale_rule
    return isinstance(rule, Follows) and len(np.atleast_2d(np.asarray(rule.channels))) > 1


def _checked(port: Port, x: Any) -> tf.Tensor:
    x = tf.cast(x, tf.float32)
    if port.shape[-1:] == (1,) and x.shape.rank == len(port.shape):
        x = x[..., None]  # as Keras's own models take grey images
    if not x.shape.is_compatible_with((None, *port.shape)):
        raise CnnaError(
            f"input {port.name!r} has the shape {x.shape}, but the model takes batches of "
            f"{port.shape}. Give samples in the source model's own size and layout."
        )
    return tf.ensure_shape(x, (None, *port.shape))


def _to_tensor(port: Port, x: tf.Tensor, shape: tuple[int, ...]) -> tf.Tensor:
    return tf.reshape(tf.transpose(x, (0, *(axis + 1 for axis in port.axes))), (-1, *shape))


def _from_tensor(port: Port, y: tf.Tensor) -> tf.Tensor:
    moved = tf.reshape(y, (-1, *(port.shape[axis] for axis in port.axes)))
    return tf.transpose(moved, (0, *(np.argsort(port.axes) + 1).tolist()))
