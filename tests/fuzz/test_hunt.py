"""The fuzzer notices each kind of fault, and knows which input it came from."""

import pytest

from tests.fuzz.hunt import hunt, replay
from tests.fuzz.worker import Caps, write_files

PLANTED = "tests.fuzz.planted"
SYMPTOMS = {
    "wrong": "the answer is 1, and not 2",
    "traceback": "KeyError",
    "exit 1": "CheckError",
    "no cause": "names no cause: out of memory",
    "memory": "MemoryError",
    "signal": "a crash, by SIGSEGV",
    "loop": "a hang, past 1 s of the CPU",
}


def judged(folder, deeds, **caps):
    for deed in deeds:
        write_files(folder / deed, {"deed": deed.encode()})
    return replay(PLANTED, [folder / deed for deed in deeds], Caps(**caps))


@pytest.mark.slow
def test_each_planted_fault_is_laid_at_its_input_and_the_hunt_goes_on(tmp_path):
    tally = judged(tmp_path, ["refusal", *SYMPTOMS, "right"], cpu_s=1)
    assert tally.verdicts == {"accepted": 1, "refused": 1, "fault": len(SYMPTOMS)}
    for fault, (deed, symptom) in zip(tally.faults, SYMPTOMS.items(), strict=True):
        assert fault.files == {"deed": deed.encode()} and symptom in fault.symptom


def test_a_process_that_only_waits_is_a_hang_too(tmp_path):
    (fault,) = judged(tmp_path, ["wait"], wall_s=2).faults
    assert "a hang, with no answer" in fault.symptom


def test_a_seed_gives_the_same_inputs_and_a_saved_one_fails_again(tmp_path):
    first, second = (hunt(PLANTED, 3, inputs=12) for _ in range(2))
    assert [it.name for it in first.faults] == [it.name for it in second.faults]
    assert first.tried == 12 and len(first.verdicts) == 3
    first.faults[0].save(tmp_path)
    assert replay(PLANTED, [tmp_path / first.faults[0].name]).verdicts == {"fault": 1}
