import re

from tests.manual.pages import ROOT


def test_the_headline_latencies_are_those_of_the_performance_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    page = (ROOT / "docs/performance.md").read_text(encoding="utf-8")
    quoted = [
        (row.split()[1], latency)
        for row in readme.splitlines()
        for latency in re.findall(r"(?<=\| )[\d.]+ ms", row)
    ]
    assert quoted
    for network, latency in quoted:
        assert re.search(rf"^\| {network} .*\| {re.escape(latency)}", page, re.M), (
            network,
            latency,
        )
