import pytest

from cnna.data import read_labels
from cnna.errors import CnnaError

NAMES = ("cat", "great dane", "h\u00f8ne, hen")
FORMS = [
    "cat\ngreat dane\nh\u00f8ne, hen",
    "# pets\n\n cat \ngreat\u00a0dane\n\nh\u00f8ne, hen\n\n",
    "0 cat\n1 great dane\n2 h\u00f8ne, hen\n",
    "1. cat\n3. h\u00f8ne, hen\n2. great dane\n",
    "0:cat\n1:great dane\n2:h\u00f8ne, hen\n",
    'id,name\n0,cat\n1,great dane\n2,"h\u00f8ne, hen"\n',
    'Pets;;\ndisplay_name;mid;ClassId\ncat;a;0\n;;\n"h\u00f8ne, hen";b;2.0\ngreat dane;c;1\n',
    "h\u00f8ne, hen;2\ngreat dane;1\ncat;0\n",
    'pet,code\ngreat dane,2\n"h\u00f8ne, hen",3\ncat,1\n',
    "Pets;\n;\ngreat dane;1;\ncat;0;\nh\u00f8ne, hen;2;\n;;\n",
    "great dane\t1\ncat\t0\nh\u00f8ne, hen\t2\n",
    "great dane 1\ncat 0\nh\u00f8ne, hen 2\n",
    "great dane = 1\ncat=0\nh\u00f8ne, hen=2\n",
    "0 - cat\n2 - h\u00f8ne, hen\n1 - great dane\n",
    "cat - 0\nh\u00f8ne, hen - 2\ngreat dane - 1\n",
    "0=cat\n1=great dane\n2=h\u00f8ne, hen\n",
    "Pets\n0 cat\n1 great dane\n2 h\u00f8ne, hen\n",
    "n01440764 cat\nn01443537 great dane\nn01484850 h\u00f8ne, hen\n",
    '["cat",\n"great dane", "h\\u00f8ne, hen"]',
    '{"1": ["n2", "great dane"], "0": ["n1", "cat"], "2": ["n3", "h\u00f8ne, hen"]}',
    '{"h\u00f8ne, hen": 2, "cat": 0, "great dane": 1}',
    '{"size": 3, "id2label": {"0": "cat", "1": "great dane", "2": "h\u00f8ne, hen"}}',
    "{0: 'cat',\n 1: 'great dane',\n 2: 'h\u00f8ne, hen'}",
]


def labels_of(tmp_path, data):
    path = tmp_path / "labels.txt"
    path.write_bytes(data)
    return read_labels(path)


@pytest.mark.parametrize("text", FORMS)
def test_published_forms_as_editors_save_them(tmp_path, text):
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252"):
        for newline in ("\n", "\r\n", "\r"):
            assert labels_of(tmp_path, text.replace("\n", newline).encode(encoding)) == NAMES


@pytest.mark.parametrize(
    "names",
    [
        ("0", "1", "2"),
        ("20 km/h", "30 km/h", "50 km/h"),
        ("1 euro", "2 euro", "5 euro", "10 euro"),
        ("1 euro", "2 euro", "5 euro"),
        ("1 Euro", "2 euro"),
        ("1 cent", "2 cent", "1 euro", "2 euro"),
        ("1 star", "2 stars", "3 stars"),
        ("2 inches", "1 inch", "3 inches"),
        ("0 people", "1 person", "2 people"),
        ("none", "1 finger", "2 fingers"),
        ("stage 2", "stage 1", "stage 0"),
        ("Apollo 1", "Gemini 2", "Soyuz 4"),
        (",", ";", "a,"),
        ("4:3", "16:9"),
        ("thumb", "index", "middle"),
        ("letter", "number"),
        ("\u20ac", "\u00b0"),
        ("[unknown]", "#", "crane", "crane"),
    ],
)
def test_names_that_look_like_syntax_stay_whole(tmp_path, names):
    assert labels_of(tmp_path, "\n".join(names).encode()) == names


def test_a_separator_may_be_a_numbered_name(tmp_path):
    assert labels_of(tmp_path, b"1;,\n0;a\n2;;") == ("a", ",", ";")


def test_names_may_be_numbers_on_either_side(tmp_path):
    for text in (b"1;0\n5;2\n2;1", b"0;1\n2;5\n1;2"):
        assert labels_of(tmp_path, text) == ("1", "2", "5")


@pytest.mark.parametrize("gap", ";,\t|")
def test_amounts_with_a_column_of_class_numbers(tmp_path, gap):
    text = f"1 euro{gap}1\n2 euro{gap}0\n"
    assert labels_of(tmp_path, text.encode()) == ("2 euro", "1 euro")


def test_quotes_settle_a_doubt(tmp_path):
    assert labels_of(tmp_path, b'"0 cat"\n"1 dog"\n"3 hen"') == ("0 cat", "1 dog", "3 hen")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \n", "empty"),
        (b"[]", "empty"),
        (b'["cat", "do', "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b'["cat", null]', "None is not a name"),
        (b'[null, "cat"]', "None is not a name"),
        (b'[null, [], "cat"]', "None is not a name"),
        (b"\xff\xfe\0\0\xff\xff\xff\xff", "starts as UTF-16 or UTF-32"),
        (b'["cat", true]', "True is not a name"),
        (b'{"1": "cat", "1": "dog", "2": "hen"}', "the key '1' twice"),
        (b"{0: 'cat', 1: 'dog', 1: 'hen'}", "the key 1 twice"),
        (b'["cat", "\\ud800"]', "not plain text"),
        (b"\xff\xfe", "empty"),
        (b'{"cat": "dog"}', "no class numbers"),
        (b"id,name\n0,cat\n1,", "lacks a class number or a name"),
        (b"id,name\n", "empty"),
        (b"id\n0\n1\n2", "the column 'id', but none of names"),
        (b'Pets;\nClass ID;\n"1";\n;\n2.0;', "the column 'Class ID', but none of names"),
        (b"0 cat\n1 dog\n3 hen", "skip 2, unless '3 hen' is a whole name"),
        (b"blue;2\ngreen;2\nred;0", "skip 1"),
        (b"blue;2\ngreen\nred;0", "'green' has none"),
        (b"2\tblue\nl\tgreen\n0\tred", "green' has none"),
        (b"blue;30\ngreen;20", "skip 0"),
        (b'{"cat": 0, "dog": 0}', "repeat 0"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not plain text"),
        (b"cat\n" * 2_000_000, "past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files(tmp_path, data, message):
    with pytest.raises(CnnaError, match=message):
        labels_of(tmp_path, data)
