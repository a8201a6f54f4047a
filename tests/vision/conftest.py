from functools import cache

import pytest

import cnna
from tests import detectors


@cache
def detector(kind, fmt="q2.14", **form):
    model = getattr(detectors, kind)(**form)
    return cnna.export(model, detectors.frames(), fmt, detector=kind, labels=detectors.LABELS)


@cache
def segmenter(**form):
    return cnna.export(detectors.segmenter(**form), detectors.frames(), preprocessing="unit")


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
