"""The .cnna file."""

import hashlib
import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cnna.errors import CnnaError
from cnna.graph import Format
from cnna.network import Preprocessing, load
from tests.builder import Builder
from tests.random_networks import random_network

# Users keep their files, so these and their answers are never made again.
VERSION_1 = Path(__file__).parent.parent / "stored" / "version1" / "version1.cnna"
VERSION_2 = VERSION_1.parents[1] / "version2" / "version2.cnna"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.cnna"


def members():
    with zipfile.ZipFile(VERSION_1) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rezip(path, contents, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)


def forge(path, edit, arrays=None):
    """An edited file whose checksums are all right."""
    contents = members() | (arrays or {})
    manifest = json.loads(contents["manifest.json"])
    for name in manifest["arrays"]:
        manifest["arrays"][name] = hashlib.sha256(contents[name]).hexdigest()
    edit(manifest)
    contents["manifest.json"] = json.dumps(manifest).encode()
    contents["manifest.sha256"] = hashlib.sha256(contents["manifest.json"]).hexdigest()
    rezip(path, contents)


def refused(path, message):
    with pytest.raises(CnnaError, match=message) as caught:
        load(path)
    assert str(path) in str(caught.value)


def test_version_1_keeps_opening():
    net = load(VERSION_1)
    with np.load(VERSION_1.with_suffix(".npz")) as expected:
        scores, probabilities = net.predict(expected["x"])
        np.testing.assert_array_equal(scores, expected["scores"])
        np.testing.assert_allclose(probabilities, expected["probabilities"], rtol=1e-5)
    assert net.labels == ("cat", "dog", "h\u00f8ne")
    assert net.preprocessing == Preprocessing.for_input((3, 7, 6), "torchvision")
    assert net.provenance == {"source": "tests", "random_weights": True}


def test_a_stored_file_of_version_2_gives_its_answers():
    """It has both lookups, a product, a remap, an interpolation, and scales by channel."""
    net = load(VERSION_2)
    with np.load(VERSION_2.with_suffix(".npz")) as expected:
        np.testing.assert_array_equal(net.predict(expected["x"]), expected["y"])


@pytest.mark.parametrize("seed", range(15))
def test_round_trip_keeps_answers_and_bytes(seed, path, tmp_path):
    net, x = random_network(seed, Format(2, 14 - seed % 2 * 8))
    net = replace(net, provenance={"snr_db": {"a": np.float32(1.5), "b": float("inf")}})
    net.save(path)
    loaded = load(path)
    np.testing.assert_equal(loaded.predict(x), net.predict(x))
    assert loaded.provenance == net.provenance
    loaded.save(tmp_path / "again.cnna")
    assert (tmp_path / "again.cnna").read_bytes() == path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        stamps = {(info.date_time, info.compress_type) for info in archive.infolist()}
    assert stamps == {((1980, 1, 1, 0, 0, 0), zipfile.ZIP_STORED)}


def test_constants_of_any_layout_are_kept(path):
    b = Builder(0, (2, 3, 4))
    constants = {"gain": np.array(0.5, ">f4"), "bias": np.arange(12.0).reshape(4, 3).T}
    net, x = b.finish(b.host("scale", [b.input], constants=constants))
    net.save(path)
    np.testing.assert_array_equal(load(path).predict(x), net.predict(x))


def test_a_failed_save_leaves_the_earlier_file(path):
    path.write_bytes(b"earlier")
    with pytest.raises(CnnaError, match="provenance"):
        replace(load(VERSION_1), provenance={"model": object()}).save(path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"earlier"]


def test_missing_empty_and_foreign_files(path):
    refused(path, "No such file")
    refused(path.parent, "Is a directory")
    path.write_bytes(b"")
    refused(path, "is empty")
    path.write_bytes(b"\x08\x07\x12\x07pytorch")
    refused(path, "not a .cnna file")
    rezip(path, {"config.json": "{}"})
    refused(path, "not a .cnna file")


def test_cut_files(path):
    whole = VERSION_1.read_bytes()
    for length in [*range(1, len(whole), 97), len(whole) - 1]:
        path.write_bytes(whole[:length])
        refused(path, "cut short")


def test_a_flipped_bit_is_refused_or_changes_nothing(path, tmp_path):
    whole = VERSION_1.read_bytes()
    load(VERSION_1).save(tmp_path / "clean.cnna")
    directory = whole.index(b"PK\x01\x02")
    for place in [*range(0, directory, 61), *range(directory, len(whole), 3)]:
        altered = bytearray(whole)
        altered[place] ^= 1 << place % 8
        path.write_bytes(altered)
        try:
            load(path).save(path)
        except CnnaError:
            continue
        assert path.read_bytes() == (tmp_path / "clean.cnna").read_bytes(), place


def test_members_altered_or_dropped_under_right_crcs(path):
    contents = members()
    for name, data in contents.items():
        for place in (0, 20, len(data) // 2, len(data) - 1):
            altered = bytearray(data)
            altered[place] ^= 1
            rezip(path, contents | {name: bytes(altered)})
            refused(path, "damaged or altered")
        rezip(path, {other: data for other, data in contents.items() if other != name})
        refused(path, "is missing")


def test_a_file_zipped_again_unchanged_opens(path):
    rezip(path, dict(reversed(members().items())), zipfile.ZIP_DEFLATED)
    assert repr(load(path)) == repr(load(VERSION_1))


def test_a_newer_version_says_so_whatever_else_changed(path):
    rezip(path, {"manifest.json": '{"format_version": 4}'})
    refused(path, "format version 4, newer than version 3")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.pop("layers"), "describes no network"),
        (lambda m: m.update(tensors=[]), "describes no network"),
        (lambda m: m.update(format_version="1"), "no format version"),
        (lambda m: m["layers"][0].update(kind="teleport"), "teleport"),
        (lambda m: m["layers"][0].update(name=7), "name that is not text"),
        (lambda m: m["inputs"][0].update(name=None), "name that is not text"),
        (lambda m: m.update(labels="cat"), "not a list of names"),
        (lambda m: m.update(labels=["cat", None, "hen"]), "not a list of names"),
        (lambda m: m.update(provenance=json.loads("[" * 200 + "]" * 200)), "more than 100 deep"),
        (lambda m: m["layers"][0].update(groups=True), "into True groups"),
        (lambda m: m["layers"][0].update(groups=2), "into 2 groups"),
        (lambda m: m["tensors"]["input"].update(shape=[3, 10**9, 10**9]), "past the limit"),
    ],
)
def test_a_manifest_with_right_checksums_is_still_checked(path, edit, message):
    forge(path, edit)
    refused(path, message)


def test_pickles_are_never_loaded(path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], object))
    forge(path, lambda manifest: None, {"arrays/0.npy": pickled.getvalue()})
    refused(path, "not a plain array")
