import pytest

from cnna.dse.jobs import Job
from cnna.dse.journal import Journal
from cnna.dse.measurements import Failure, Timing, Usage
from cnna.errors import CnnaError
from cnna.workers.edition import Edition
from tests.cores import CONFIGS

SYNTHESIS, ESTIMATE = (Job(step, CONFIGS["4x8"]).key for step in ("yosys", "estimate"))


@pytest.mark.parametrize(
    ("reader", "kept"),
    [
        (Edition("a", "0.69"), {SYNTHESIS, ESTIMATE}),
        (Edition("a", "0.70"), {ESTIMATE}),
        (Edition("b", "0.69"), set()),
    ],
)
def test_a_result_counts_only_for_what_made_it(tmp_path, reader, kept):
    path = tmp_path / "journal.jsonl"
    results = {SYNTHESIS: Usage({"lut": 1}), ESTIMATE: Timing(1, 2), "rtl ": Failure("no")}
    Journal(path, Edition("a", "0.69")).record(results)
    assert Journal(path, reader).results == {key: results[key] for key in kept}


@pytest.mark.parametrize("cycles", ["1235", '"1234"', "null", "[" * 5000], ids=len)
def test_a_damaged_result_is_measured_again(tmp_path, cycles):
    path, edition = tmp_path / "journal.jsonl", Edition("a", "0.69")
    Journal(path, edition).record({ESTIMATE: Timing(1234, 2), SYNTHESIS: Usage({"lut": 1})})
    path.write_text(path.read_text().replace('"cycles": 1234', f'"cycles": {cycles}'))
    assert Journal(path, edition).results.keys() == {SYNTHESIS}


def test_a_journal_that_cannot_be_read(tmp_path):
    with pytest.raises(CnnaError, match="Is a directory. Remove it"):
        Journal(tmp_path, Edition("a", "0.69"))
