"""Importing a TFLite file: its inputs, and the part of it that the outputs need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from cnna.errors import CnnaError
from cnna.importers import grids, running
from cnna.importers.builder import build
from cnna.importers.ending import check_ends, reached
from cnna.importers.from_tflite import files, source
from cnna.importers.from_tflite.files import File
from cnna.importers.from_tflite.flaws import first_flaw
from cnna.importers.from_tflite.tensors import code_of, element_type
from cnna.importers.from_tflite.translate import Translator
from cnna.importers.imported import MALFORMED, Imported, Unsupported
from cnna.importers.sizes import SizeHints, settle_shape


def import_tflite(
    path: Path, hints: SizeHints | None = None, outputs: Sequence[str] = ()
) -> Imported:
    name = str(path)
    file = _ended_at(files.read(path), outputs, name)
    if not file.inputs:
        raise CnnaError(f"the outputs of {name} depend on no input. Name others with --outputs.")
    for key in file.inputs:
        _check_input(file.tensors[key], key, name)
    declared = {key: _declared_shape(file.tensors[key]) for key in file.inputs}
    batch = max((shape[0] or 1 for shape in declared.values() if shape), default=1)
    shapes = {
        key: settle_shape(key, shape[1:], place, hints)
        for place, (key, shape) in enumerate(declared.items())
    }
    graph = build(partial(Translator(file, name, batch).describe, inputs=shapes))
    ends = running.Ends(
        {key: element_type(file.tensors[key]) for key in file.inputs},
        {key for key, shape in declared.items() if not shape},
        batch,
        file.outputs,
        {
            key: code
            for key in (*file.inputs, *file.outputs)
            if (code := code_of(file.tensors[key]))
        },
    )
    run = partial(running.run, partial(source.answers, file), ends)
    return Imported(graph, {"model": path.name}, "LiteRT", run, flaw=partial(first_flaw, file))


def _ended_at(file: File, names: Sequence[str], source: str) -> File:
    """Only what these tensors need, or else the file's outputs.

    The converter joins names with semicolons, and a layer has the first. That stands for them all.
    """
    sources = {name: operator.inputs for operator in file.operators for name in operator.outputs}
    tensors = {name.split(";")[0]: name for name in reversed(sources)}
    tensors.update({name: name for name in sources})
    check_ends(names, tensors, "tensor", source)
    ends = list(dict.fromkeys(tensors[name] for name in names)) or file.outputs
    needed = reached(ends, sources)
    return replace(
        file,
        operators=[
            operator for operator in file.operators if needed.intersection(operator.outputs)
        ],
        inputs=[name for name in file.inputs if name in needed],
        outputs=ends,
    )


def _check_input(tensor: Any, key: str, name: str) -> None:
    try:
        element_type(tensor)
        if (code := code_of(tensor)) and code.high - code.low >> grids.MOST_BITS:
            raise Unsupported(grids.too_wide("map", (code.high - code.low).bit_length()))
        if code and code.scale.size > 1:
            raise Unsupported("it has several scales. Give it one")
    except Unsupported as reason:
        raise CnnaError(f"cnna cannot take the input {key!r} of {name}: {reason}.") from None
    except MALFORMED as error:
        raise files.damaged(name, f"its input {key!r}: {error}") from None


def _declared_shape(tensor: Any) -> list[int | None]:
    """A size that is left open is -1 in the signature, and 1 in the shape."""
    signature = tensor.shapeSignature or tensor.shape
    pairs = zip(tensor.shape, [*signature, *tensor.shape[len(signature) :]], strict=False)
    return [size if size > 0 and marked > 0 else None for size, marked in pairs]
