"""How a campaign is shown: a table, some sentences, and the files in its folder."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterator
from dataclasses import astuple, fields
from pathlib import Path

from cnna.atomic import replacing
from cnna.faults.outcomes import DETECTED, HUNG, OUTCOMES, SILENT, Injection
from cnna.faults.tally import CONFIDENCE, Campaign, Tally, interval
from cnna.render import charts, html
from cnna.render.tables import Table
from cnna.report.display import core_in_words

JSON, CSV, PICTURE, PAGE = RESULTS = ("results.json", "injections.csv", "units.svg", "report.html")

_COLOURS = {SILENT: "#b3261e", DETECTED: "#1f6fc2", HUNG: "#d2901e"}


def table(campaign: Campaign) -> Table:
    def row(name: str, tally: Tally) -> list[str]:
        counts = (tally.bits, tally.injections, *tally.counts.values(), tally.top_answer_changed)
        return [name, *(f"{count:,}" for count in counts), _silent_share(tally)]

    numbers = ("bits", "injections", *OUTCOMES, "top answer", "silent share")
    rows = [row(*unit) for unit in (*campaign.units.items(), ("total", campaign.total))]
    return Table(["unit", *(f">{heading}" for heading in numbers)], rows)


def notes(campaign: Campaign) -> Iterator[str]:
    total, samples = campaign.total, campaign.samples
    yield (
        f"Of {total.injections:,} flipped bits, {total.counts[SILENT]:,} changed an output with no "
        f"warning, and {total.top_answer_changed:,} of those changed the top answer."
    )
    yield (
        f"Source: rtl; {core_in_words(campaign.config)}; runs of {campaign.survey.cycles:,} cycles "
        f"on {samples:,} sample{'s' * (samples > 1)}; seed {campaign.seed}. Intervals have a "
        f"confidence of {CONFIDENCE:.0%}."
    )
    yield "The FPGA's configuration memory, the DRAM and the processor are not covered."


def write(campaign: Campaign, folder: Path) -> None:
    picture = _picture(campaign)
    parts = {"campaign": campaign, "table": table(campaign), "notes": list(notes(campaign))}
    texts = {
        JSON: json.dumps(campaign.as_dict(), indent=1),
        CSV: _csv(campaign),
        PICTURE: picture,
        PAGE: html.fill("cnna.faults", "page.html", picture=picture, **parts),
    }
    for name, text in texts.items():
        with replacing(folder / name) as file:
            file.write(text.encode(errors="backslashreplace"))


def _silent_share(tally: Tally) -> str:
    if not tally.injections:
        return "-"
    low, high = interval(tally.counts[SILENT], tally.injections)
    return f"{tally.counts[SILENT] / tally.injections:.1%} ({low:.1%} to {high:.1%})"


def _picture(campaign: Campaign) -> str:
    """Shares of the whole campaign, so that a unit weighs by its bits."""
    tries, units = campaign.total.injections, campaign.units

    def bar(hits: int) -> tuple[float, float, float]:
        low, high = interval(hits, tries)
        return 100 * hits / tries, 100 * low, 100 * high

    series = [
        charts.Bars(outcome, colour, [bar(tally.counts[outcome]) for tally in units.values()])
        for outcome, colour in _COLOURS.items()
    ]
    return charts.bars("units", "% of all injections", list(units), series)


def _csv(campaign: Campaign) -> str:
    """No cell holds a user's text."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["injection", *(field.name for field in fields(Injection))])
    writer.writerows([number, *astuple(each)] for number, each in enumerate(campaign.injections))
    return text.getvalue()
