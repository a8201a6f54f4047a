import numpy as np
import pytest

from cnna.data.classes import class_numbers
from cnna.errors import CnnaError

LABELS = ["T-shirt/top", "tench, Tinca tinca", "caf\u00e9", "crane", "crane"]


def numbers(names, classes, labels=None):
    found, note = class_numbers(np.array(names), len(names), classes, labels, "data")
    return found.tolist(), note


def test_names_match_labels_however_a_folder_spells_them():
    assert numbers(["tench", "cafe\u0301", "t_shirt_top"], 5, LABELS) == ([1, 2, 0], None)


def test_an_exact_name_wins():
    assert numbers(["a", "A", "+", "-"], 4, ["-", "+", "A", "a"]) == ([3, 2, 1, 0], None)


def test_numbers_are_classes_unless_they_are_labels():
    assert numbers(["4", "01"], 5, LABELS) == ([4, 1], None)
    assert numbers(["2", "10"], 3, ["1", "10", "2"]) == ([2, 1], None)
    found, note = numbers(["2", "10"], 11)
    assert found == [2, 10]
    assert "sort them as text" in note


@pytest.mark.parametrize("labels", [None, ["goldfish", "shark"]])
def test_a_full_set_of_unknown_names_goes_in_sorted_order_with_a_note(labels):
    found, note = numbers(["n02", "n01", "n02"], 2, labels)
    assert found == [1, 0, 1]
    assert "sorted order" in note


@pytest.mark.parametrize(
    ("names", "labels", "message"),
    [
        (["cat", "dog"], None, "cannot tell which"),
        (["tench", "dog"], LABELS, "'dog' in data is not among"),
        (["crane"], LABELS, r"numbered \[3, 4\]"),
    ],
)
def test_doubtful_names_are_refused(names, labels, message):
    with pytest.raises(CnnaError, match=message):
        numbers(names, 5, labels)


def test_a_name_with_a_code_past_unicode_is_refused():
    with pytest.raises(CnnaError, match="are damaged"):
        numbers(np.array([0x110000], "<u4").view("<U1"), 5, LABELS)
