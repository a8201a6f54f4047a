"""A case: a network as calls of a `Builder`, and where and how it runs. It is all plain data.

So a case can be cut down and stored, and it stays the same when the generators change.
"""

import inspect
import json
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import partial

import numpy as np

from cnna.graph import Format, Window
from cnna.hardware.config import Config
from tests.builder import Builder
from tests.random_stems import for_pictures, frames_for

INPUT = "add_input"
_TENSOR_KEYS = ("source", "sources", "other", "gate", "residual")


@dataclass(frozen=True)
class Case:
    """Each of `calls` has the `name` of its tensor, the method that is to `make` it, a `seed`,
    perhaps `wide`, and that method's arguments. The options' defaults are their simplest values.
    """

    backend: str
    config: Config
    format: str
    calls: list
    outputs: list
    samples: int = 1
    batch: int = 1
    varied: bool = False
    keep_all: bool = False
    picture: str = ""  # the order of a pixel's bytes, if the input is one
    eager_frames: bool = False
    band_rows: int = 0  # unless 0, every chain that fits is made, in bands of at most so many rows
    page_bytes: int = 0  # unless 0, the weights are paged
    spare_bytes: int = 0  # in the pool, beyond the least that paging needs
    lacking: str = ""  # a capability that the compiler may not use

    def network(self):
        """With its samples, and with the pixels that those are made of or else None."""
        maker = _Maker(Format.parse(self.format), self.samples, self.varied)
        for call in self.calls:
            maker.make(call)
        outputs = [maker.tensors[name] for name in self.outputs]
        if not self.picture:
            return *maker.builder.finish(*outputs), None
        net = for_pictures(maker.builder, *outputs, channels=self.picture)
        pixels = frames_for(net, self.samples)
        return net, net.preprocessing.normalize(pixels), pixels

    def shapes(self):
        maker = _Maker(Format.parse(self.format), 1, self.varied)
        return {call["name"]: maker.make(call) for call in self.calls}

    def as_json(self):
        """With a line for each call."""
        rest = _plain(self)
        calls = ",\n    ".join(map(json.dumps, rest.pop("calls")))
        lines = "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in rest.items())
        return f'{{\n{lines}  "calls": [\n    {calls}\n  ]\n}}\n'

    @classmethod
    def from_json(cls, text):
        found = json.loads(text)
        return cls(**found | {"config": Config(**found["config"])})


def defaults(kind):
    return {each.name: each.default for each in fields(kind) if each.default is not MISSING}


def sources(call):
    """The names of the tensors that it reads."""
    return [name for key in _TENSOR_KEYS for name in np.ravel(call.get(key, [])).tolist()]


def with_sources(call, rename):
    return call | {
        key: list(map(rename, value)) if isinstance(value, list) else rename(value)
        for key, value in call.items()
        if key in _TENSOR_KEYS
    }


class Recorder:
    """Stands in for a `Builder` under a generator's steps, and notes their calls."""

    def __init__(self, rng, fmt):
        self.rng, self.fmt, self.calls, self.shapes = rng, fmt, [], {}
        self._maker = _Maker(fmt, 1, False)

    def shape(self, tensor):
        return self.shapes[tensor]

    def widened(self):
        self.calls[-1]["wide"] = True
        return self.calls[-1]["name"]

    def __getattr__(self, method):
        return partial(self._record, method)

    def _record(self, method, *args, **options):
        given = inspect.signature(getattr(Builder, method)).bind(None, *args, **options).arguments
        given |= given.pop("options", {})
        name = f"t{len(self.calls)}"
        call = {"name": name, "make": method, "seed": int(self.rng.integers(1000))}
        call |= {key: _plain(value) for key, value in given.items() if value is not None}
        self.calls.append(call)
        self.shapes[name] = self._maker.make(call)
        return name


class _Maker:
    """Each call has its own seed, so that leaving one out changes no other's weights."""

    def __init__(self, fmt, samples, varied):
        self._begin = partial(Builder, fmt=fmt, samples=samples, varied=varied)
        self.builder, self.tensors = None, {}

    def make(self, call):
        """Returns the new tensor's shape."""
        given = {key: _typed(value) for key, value in with_sources(call, self.tensors.get).items()}
        name, method, seed = map(given.pop, ("name", "make", "seed"))
        wide = given.pop("wide", False)
        if "window" in given:
            given["window"] = Window(**given["window"])
        if self.builder is None:
            self.builder = self._begin(seed, given["shape"])
            tensor = self.builder.input
        else:
            self.builder.rng = np.random.default_rng(seed)
            tensor = getattr(self.builder, method)(**given)
        self.tensors[name] = self.builder.widened() if wide else tensor
        return self.builder.shape(tensor)


def _plain(value):
    """As JSON holds it. A dataclass leaves out its defaults."""
    if is_dataclass(value):
        usual = defaults(value)
        return {k: _plain(v) for k, v in vars(value).items() if k not in usual or v != usual[k]}
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(_plain, value))
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _typed(value):
    if isinstance(value, dict):
        return {key: _typed(each) for key, each in value.items()}
    return tuple(map(_typed, value)) if isinstance(value, list) else value
