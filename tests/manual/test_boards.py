"""The manual has what the owner of each board needs."""

import re

import pytest

from cnna.hardware import boards
from tests.manual.pages import ROOT

IMAGES = "guides/board.md", "Put PYNQ on the board"
SENSORS = "guides/power.md", "What your board's sensors cover"


def section(page, heading):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return text.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def rows(text, name):
    """The rows of tables whose first cell names the board, however it is spelled."""
    pattern = r"\b" + "[- ]?".join(name.replace("-", "")) + r"\b"
    lines = (line for line in text.splitlines() if line.startswith("|"))
    return [line for line in lines if re.search(pattern, line.split("|")[1], re.I)]


@pytest.mark.parametrize("name", boards.names())
def test_each_board_has_a_way_to_pynq(name):
    (row,) = rows(section(*IMAGES), name)
    assert "https://" in row


@pytest.mark.parametrize("name", boards.names())
def test_each_boards_sensors_are_those_of_its_file(name):
    power = boards.load(name).power
    sets = [rails for rails in (power.rails, power.fallback_rails) if rails]
    expected = {rail for rails in sets for rail in (rails[0], rails[-1])} | {power.hwmon} - {""}
    listed = rows(section(*SENSORS), name)
    assert listed and set(re.findall("`(.*?)`", " ".join(listed))) == expected


def test_the_ultra96s_usual_rails_come_first_with_what_they_leave_out():
    power = section(*SENSORS)
    assert re.search("stock image.*ten.*without their loss", rows(power, "ultra96v2")[0])
    assert re.search(r"publish[^.]*`--meter`", power)


def test_a_krias_install_and_an_ultra96_that_resets_are_covered():
    images = " ".join(section(*IMAGES).split())
    assert re.search("install.sh -b KV260.*KR260.*numpy<2", images)
    clock = " ".join(section("guides/board.md", "Lower the clock").split())
    assert re.search("Ultra96-V2 resets.*supply.*PMIC.*clock_mhz", clock)
