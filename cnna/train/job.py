"""`cnna.train.fit`: the whole job, from a model and labelled data to a .cnna file."""

from __future__ import annotations

import hashlib
import math
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cnna.atomic import Place
from cnna.data import Dataset, read_data
from cnna.data.labels import label_names
from cnna.data.reader import outline_data
from cnna.data.scores import Scoring
from cnna.errors import CnnaError
from cnna.graph import Format, Graph, floats
from cnna.importers import zoo
from cnna.importers.sources import import_model
from cnna.network import Network, Preprocessing
from cnna.network.samples import samples_by_port
from cnna.quantize import ExportWarning
from cnna.quantize.exporter import choose_preprocessing
from cnna.quantize.inputs import Samples, most_samples, read_samples, size_hints
from cnna.train import curves, examples
from cnna.train.checkpoint import Checkpoint
from cnna.train.examples import Examples
from cnna.train.plan import Plan
from cnna.train.start import (
    Recipe,
    build,
    coarseness,
    frozen_layers,
    refuse_quantized,
    require_tensorflow,
)
from cnna.train.untrained import with_new_head

if TYPE_CHECKING:
    from cnna.train.model import QuantizedModel

EPOCHS, BATCH_SIZE = 5, 64
FINE_TUNING_RATE, COARSE_RATE, FRESH_RATE = 3e-4, 1.5e-3, 2e-3
_LEARNED = 0.25  # a model that gets this far from chance to perfect counts as trained


@dataclass(frozen=True)
class _Schedule:
    epochs: int
    batch_size: int
    learning_rate: float | None
    epoch_size: int | None
    validation: float | None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None and not 0 < value < math.inf:
                raise CnnaError(f"--{name.replace('_', '-')} is {value}. Give a number above 0.")


def fit(
    model: Any,
    data: Place,
    output: Place,
    format: str = "q2.14",
    *,
    epochs: int = EPOCHS,
    batch_size: int = BATCH_SIZE,
    learning_rate: float | None = None,
    epoch_size: int | None = None,
    validation: float | None = None,
    test: Place | None = None,
    auto_scale: bool = True,
    new_head: bool = False,
    freeze: str | Sequence[str] = (),
    seed: int = 0,
    restart: bool = False,
    calibration: Any = None,
    weights: Place | None = None,
    random_weights: bool = False,
    preprocessing: str | Mapping[str, Any] | Preprocessing | None = None,
    labels: Place | Sequence[str] | None = None,
    input_shape: Any = None,
    outputs: str | Sequence[str] | None = None,
    weight_bits: int | None = None,
    dense_bits: int | None = None,
    first_core: bool = False,
) -> Network:
    """Train a classifier in fixed point and save its best epoch, as `cnna train` does.

    After each epoch, a checkpoint and a plot of the curves are written beside `output`. The
    same call resumes a run that was interrupted. For arrays in memory, or for another loss than
    cross-entropy, use `prepare`. This needs Keras 3 on TensorFlow.

    Args:
        model: Any float model that `cnna.export` takes.
        data: The path of labelled samples, such as a .npz or a folder with a subfolder of
            images for each class.
        output: The path of the `.cnna` file to write.
        format: The fixed-point format `"qI.F"`, as in `cnna.export`.
        epochs: The number of passes over the data.
        batch_size: The number of samples in a step.
        learning_rate: The highest rate of Adam. The default is 3e-4, or 1.5e-3 if no weight has
            more than 5 bits, or 2e-3 if the model is untrained.
        epoch_size: The number of samples drawn for an epoch; by default all.
        validation: The share of each class that is held out, or from 1 on a number of samples.
            The default is a tenth, and at most 5,000 samples.
        test: The path of the samples that the final accuracy is measured on. By default it is
            measured on the validation samples.
        auto_scale: As in `prepare`.
        new_head: Replace the last layer with one that scores the data's classes. A built-in
            model always gets one.
        freeze: As in `prepare`. A new last layer always trains.
        seed: The seed for the split, the order of the samples and a new last layer.
        restart: Ignore the checkpoint of an earlier run.
        calibration: The samples that the first scales come from; by default training samples.
        weights: As in `cnna.export`.
        random_weights: As in `cnna.export`.
        preprocessing: As in `cnna.export`.
        labels: As in `cnna.export`.
        input_shape: As in `cnna.export`.
        outputs: As in `cnna.export`.
        weight_bits: As in `cnna.export`. The weights train at this width.
        dense_bits: As in `cnna.export`. The dense layers' weights train at this width.
        first_core: As in `cnna.export`.

    Returns:
        The network that was saved. Its `provenance["training"]` has the history and accuracies.

    Raises:
        CnnaError: If `prepare` would refuse the model, if the data does not suit it, or if the
            checkpoint beside `output` belongs to another run.
    """
    require_tensorflow()
    schedule = _Schedule(epochs, batch_size, learning_rate, epoch_size, validation)
    names, fmt = label_names(labels), Format.parse(format)
    recipe = Recipe(fmt, auto_scale, None, freeze, seed, names, weight_bits, dense_bits, first_core)
    if not isinstance(data, str | os.PathLike):
        raise CnnaError("fit takes the path of the data. For arrays, use cnna.train.prepare.")
    hints = size_hints(input_shape, data)
    checkpoint, plot = beside(output)
    resumes = checkpoint.exists() and not restart
    is_old = resumes and Checkpoint.is_of_first_release(checkpoint)
    imported = import_model(
        model,
        weights=weights,
        random_weights=random_weights,
        hints=hints,
        outputs=outputs,
        placed=not is_old,
    )
    source, ports = imported.graph, imported.graph.inputs
    shapes = {port.name: port.shape for port in ports}
    steps = choose_preprocessing(preprocessing, imported)

    # All that the model and the headers show is judged before any samples are unpacked.
    refuse_quantized(source)
    frozen_layers(source, recipe.freeze)
    outline = outline_data(data, shapes, preprocessing=steps, split="train")
    outline.check_classes()
    examples.check_folders(outline)
    if new_head or zoo.name_in(model) is not None:
        recipe = replace(recipe, classes=len(recipe.labels or ()) or examples.data_classes(outline))
    scoring = _fitting_head(source, recipe, outline)
    classes, given_steps, steps = scoring.classes, steps, outline.preprocessing or steps
    if test is not None:
        outline_data(test, shapes, preprocessing=steps).check_classes(classes)
    given = None if calibration is None else read_samples(calibration, ports, steps)

    found = read_data(data, shapes, preprocessing=given_steps, split="train")
    everything = examples.labelled(found, classes, recipe.labels)
    examples.check_every_class(everything, classes, recipe.labels)
    recipe = replace(recipe, labels=recipe.labels or examples.class_names(everything))
    training, held_out = examples.split(everything, validation, seed)
    judged = held_out
    if test is not None:
        unseen = read_data(test, shapes, preprocessing=steps)
        judged = examples.labelled(unseen, classes, recipe.labels)

    chosen = np.random.default_rng(seed).permutation(training.indices)[: most_samples(ports)]
    notes = list(dict.fromkeys(found.notes + judged.data.notes + scoring.notes))
    arrays = samples_by_port(found.take(chosen), ports)
    samples = Samples(arrays, chosen, Path(found.source).name, steps, notes, found.names)
    if given is not None:
        samples = replace(given, notes=notes + given.notes)
    run = _identity(source, samples, everything, held_out, recipe)
    resumed = Checkpoint.load(checkpoint, run) if resumes else None
    trainable = build(imported, samples, recipe, resumed)
    for note in trainable.plan.provenance["warnings"]:  # now, while it is worth stopping for them
        warnings.warn(note, ExportWarning, stacklevel=2)
    if not curves.can_plot():
        _say(f"{plot.name} needs matplotlib. In a clone, run: pip install '.[all]'")

    source_top1 = None if recipe.classes else judged.accuracy("float", _in_float(source), scoring)
    if learning_rate is None:
        is_trained = not random_weights and (
            bool(recipe.classes) or _is_trained(source, arrays, everything.targets[chosen])
        )
        schedule = replace(schedule, learning_rate=_usual_rate(trainable.plan, is_trained))
    del imported, source, samples, arrays, given
    state = resumed or Checkpoint(run, [], [], [], trainable.plan)
    _run_epochs(trainable, state, schedule, training, held_out, output)

    net, best = trainable.to_network(), _best(state.history)
    net.provenance["training"].update(
        seed=seed,
        learning_rate=schedule.learning_rate,
        history=state.history,
        best_epoch=best["epoch"],
        judged_on="validation" if test is None else "test",
        samples=len(judged),
        source_top1=source_top1,
        float_top1=judged.accuracy("float", _in_float(trainable.float_graph()), scoring),
        top1=best["validation_top1"]
        if test is None
        else judged.accuracy("test", net.predict, scoring),
    )
    net.save(output)
    with suppress(OSError):
        checkpoint.unlink()
    return net


def beside(output: Place) -> tuple[Path, Path]:
    """Where a run keeps its checkpoint and its plot."""
    path = Path(output)
    stem = path.stem if path.suffix.lower() == ".cnna" else path.name
    return path.parent / f"{stem}.checkpoint.npz", path.parent / f"{stem}.curves.png"


def _fitting_head(source: Graph, recipe: Recipe, data: Dataset) -> Scoring:
    """How the model will score, if its head, old or new, suits the data and the labels."""
    if recipe.classes:
        with_new_head(source, recipe.classes, recipe.seed)
    scoring = Scoring(recipe.classes) if recipe.classes else _scoring(source)
    examples.check_labels(recipe.labels, scoring.classes)
    if not recipe.classes and not recipe.labels:
        examples.check_head(data, scoring.classes)
    data.check_classes(scoring.classes)
    return scoring


def _usual_rate(plan: Plan, is_trained: bool) -> float:
    if not is_trained:
        return FRESH_RATE
    return COARSE_RATE if all(coarseness(plan.graph, plan.format).values()) else FINE_TUNING_RATE


def _run_epochs(
    model: QuantizedModel,
    state: Checkpoint,
    schedule: _Schedule,
    training: Examples,
    held_out: Examples,
    output: Place,
) -> None:
    """Go on from `state`, and leave the model with the weights of its best epoch."""
    from cnna.train.trainer import Trainer

    assert schedule.learning_rate is not None
    checkpoint, plot = beside(output)
    scoring = _scoring(model.plan.graph)
    trainer = Trainer(model, schedule.learning_rate, schedule.epochs)
    if state.history:
        _say(f"resuming after epoch {len(state.history) - 1}, from {checkpoint}")
        for variable, value in zip(trainer.variables, state.variables, strict=True):
            variable.assign(value)
    for epoch in range(len(state.history), schedule.epochs + 1):
        loss = top1 = None
        if epoch:
            order = np.random.default_rng([state.run["seed"], epoch]).permutation(len(training))
            drawn = training.take(order[: schedule.epoch_size])
            loss, top1 = trainer.run_epoch(epoch, drawn, min(schedule.batch_size, len(drawn)))
        validated = held_out.accuracy("validating", model.to_network().predict, scoring)
        row = {"epoch": epoch, "loss": loss, "top1": top1, "validation_top1": validated}
        state.history.append(row)
        if _best(state.history) is row:
            state.best_weights = model.get_weights()
        if epoch:
            state.variables = [variable.numpy() for variable in trainer.variables]
            state.save(checkpoint)
            if curves.can_plot():
                curves.plot(plot, state.history, _best(state.history)["epoch"])
            _say(f"epoch {epoch} of {schedule.epochs}: loss {loss:.4f}, validation {validated:.2%}")
    model.set_weights(state.best_weights)


def _best(history: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Of equally good epochs, the last."""
    return max(reversed(history), key=lambda row: row["validation_top1"])


def _scoring(graph: Graph) -> Scoring:
    mend = "For other tasks, use cnna.train.prepare with a loss of your own."
    return Scoring.of(graph, mend)


def _in_float(graph: Graph) -> Callable[[Any], list[np.ndarray]]:
    return lambda samples: floats.predict(graph, samples_by_port(samples, graph.inputs))


def _is_trained(graph: Graph, samples: Sequence[np.ndarray], targets: np.ndarray) -> bool:
    answers = _scoring(graph).scores(floats.predict(graph, samples)).argmax(axis=1)
    chance = np.bincount(targets).max() / len(targets)
    return bool(np.mean(answers == targets) >= chance + _LEARNED * (1 - chance))


def _identity(
    graph: Graph, samples: Samples, everything: Examples, held_out: Examples, recipe: Recipe
) -> dict[str, Any]:
    """What a checkpoint must share with this run, by the words that a message uses."""
    layers = graph.weighted_layers
    return {
        "format": str(recipe.format),
        "auto-scaling": recipe.auto_scale,
        # A checkpoint that is older than these three settings lacks them, and so matches None.
        "--weight-bits": recipe.weight_bits and int(recipe.weight_bits),
        "--dense-bits": recipe.dense_bits and int(recipe.dense_bits),
        "--first-core": bool(recipe.first_core) or None,
        "head": recipe.classes,
        "frozen layers": sorted(recipe.freeze),
        "seed": recipe.seed,
        "model": _digest([array for layer in layers for array in (layer.weights, layer.bias)]),
        "classes": _digest([everything.targets]),
        "validation split": _digest([held_out.indices]),
        "samples or preprocessing": _digest(samples.arrays),
    }


def _digest(arrays: Sequence[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
