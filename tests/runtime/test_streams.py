"""`stream`: answers, the order of events, and every way in which a loop can end."""

import gc
from itertools import count, islice

import numpy as np
import pytest

import cnna
from cnna.errors import CheckError
from cnna.hardware.registers import Register, Status
from cnna.runtime import control
from cnna.runtime.devices.simulator import Simulator
from tests.builder import Builder, same
from tests.runtime.test_accelerator import SMALL
from tests.runtime.test_threads import network, together


@pytest.fixture(params=["ref", "csim", "rtl"])
def accelerator(request):
    with cnna.Accelerator(backend=request.param, overrides=SMALL) as accelerator:
        yield accelerator


on_a_core = pytest.mark.parametrize("accelerator", ["rtl"], indirect=True)


@pytest.fixture
def case(accelerator):
    """Two starts of the core, with a layer of the host's between them."""
    net, x = network(0)
    accelerator.load(net)
    return net, x, [net.predict(sample) for sample in x]


def core_of(accelerator):
    return accelerator._loaded.placement.driver.device


def test_each_frame_gets_the_answer_and_the_report_of_predict(accelerator):
    b = Builder(0, (4, 5, 5), samples=5)
    features = b.conv(b.input, 8, same(3))
    net, x = b.finish(b.host("tanh", [b.dense(features, 6)], quantized=False), features)
    accelerator.load(net, batch=2)
    frames = [x[0], x, x[1:3], list(x[2:])]
    expected = [(accelerator.predict(f), accelerator.report.dram_bytes) for f in frames]
    found = [(y, accelerator.report.dram_bytes) for y in accelerator.stream(frames)]
    np.testing.assert_equal(found, expected)
    np.testing.assert_equal(found[1][0], net.predict(x))
    assert list(accelerator.stream([])) == []


def test_a_source_may_fill_one_buffer_again_and_again(accelerator, case):
    net, x, _ = case
    buffer = np.empty_like(x)

    def camera():
        for shift in range(3):
            buffer[:] = np.roll(x, shift, 0)
            yield buffer

    for shift, y in enumerate(accelerator.stream(camera())):
        np.testing.assert_equal(y, net.predict(np.roll(x, shift, 0)))
        buffer[:] = 0


@on_a_core
def test_the_caller_and_the_source_work_while_the_core_does(accelerator, case):
    """A simulated core gets on only while it is waited for, so it is seen at work."""
    _, x, _ = case
    events = []

    def note(event):
        events.append((event, "idle" if control.is_idle(core_of(accelerator)) else "busy"))

    def camera():
        for number, frame in enumerate(x):
            note(f"read {number}")
            yield frame

    answers = accelerator.stream(camera())
    assert not events
    for number, _ in enumerate(answers):
        note(f"answer {number}")
    assert events == [
        ("read 0", "idle"),
        *[(event, "busy") for event in ("read 1", "answer 0", "read 2", "answer 1", "read 3")],
        ("answer 2", "busy"),
        ("answer 3", "idle"),
    ]


def test_an_endless_source_is_read_one_frame_ahead_at_most(accelerator, case):
    _, x, _ = case
    numbers = count()
    assert len(list(islice(accelerator.stream(x[n % 4] for n in numbers), 5))) == 5
    assert next(numbers) <= 6


@pytest.mark.parametrize("good", [0, 1, 3])
@pytest.mark.parametrize("fault", ["source", "frame"])
def test_answers_before_a_fault_are_delivered(accelerator, case, good, fault):
    _, x, expected = case

    def camera():
        yield from x[:good]
        if fault == "source":
            raise OSError("unplugged")
        yield from (None, x[0])

    found = []
    with pytest.raises(OSError if fault == "source" else cnna.CnnaError):
        found.extend(accelerator.stream(camera()))
    np.testing.assert_equal(found, expected[:good])
    np.testing.assert_equal(list(accelerator.stream(x)), expected)


@on_a_core
def test_a_fault_of_the_core_is_its_own_frames(accelerator, case, monkeypatch):
    _, x, expected = case
    answers, read = accelerator.stream(x), Simulator.read
    np.testing.assert_equal(next(answers), expected[0])

    def fail_once(self, offset):
        if offset != Register.STATUS:
            return read(self, offset)
        monkeypatch.undo()
        return Status.READ_ERROR

    monkeypatch.setattr(Simulator, "read", fail_once)
    np.testing.assert_equal(accelerator.predict(x[3]), expected[3])
    with pytest.raises(CheckError, match="READ_ERROR"):
        next(answers)
    np.testing.assert_equal(list(accelerator.stream(x)), expected)


@pytest.mark.parametrize("end", ["break", "kept", "collected in a call"])
def test_a_loop_may_end_early(accelerator, case, end, monkeypatch):
    _, x, expected = case
    kept = [accelerator.stream(x)]
    next(kept[0])
    if end == "break":
        kept.clear()
        assert accelerator.backend == "ref" or control.is_idle(core_of(accelerator))
    if end == "collected in a call":
        pause = Simulator.pause
        monkeypatch.setattr(Simulator, "pause", lambda self: (kept.clear(), pause(self)))
    np.testing.assert_equal(accelerator.predict(x[3]), expected[3])
    if end == "kept":
        np.testing.assert_equal(list(kept[0]), expected[1:])


@on_a_core
def test_ctrl_c_at_any_access_of_the_core(accelerator, case, monkeypatch):
    _, x, expected = case
    call = Simulator._call

    def interrupted(self, *arguments):
        if next(calls) == when:
            raise KeyboardInterrupt
        return call(self, *arguments)

    monkeypatch.setattr(Simulator, "_call", interrupted)
    for when in count():  # noqa: B007
        calls = count()
        try:
            list(accelerator.stream(x[:2]))
            break
        except KeyboardInterrupt:
            np.testing.assert_equal(accelerator.predict(x[2]), expected[2])
    monkeypatch.undo()
    assert when > 40


@on_a_core
def test_a_stream_outlives_ctrl_c_in_a_call_within_its_loop(accelerator, case, monkeypatch):
    _, x, expected = case

    def ctrl_c(self):
        monkeypatch.undo()
        raise KeyboardInterrupt

    found = []
    for y in accelerator.stream(x):
        found.append(y)
        monkeypatch.setattr(Simulator, "pause", ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            accelerator.predict(x[0])
    np.testing.assert_equal(found, expected)


def test_the_loop_and_the_source_may_use_the_same_network(accelerator, case):
    _, x, expected = case
    source = (frame for frame in x if accelerator.predict(frame[::-1]).size)
    pairs = zip(accelerator.stream(source), accelerator.stream(x[::-1]), strict=True)
    for n, pair in enumerate(pairs):
        np.testing.assert_equal(pair, (expected[n], expected[3 - n]))
        np.testing.assert_equal(accelerator.predict(x[n - 1]), expected[n - 1])


def test_threads_may_each_have_a_stream(accelerator, case):
    _, x, expected = case
    found = together(*[lambda: list(accelerator.stream([*x] * 3))] * 3)
    np.testing.assert_equal(found, [expected * 3] * 3)


@pytest.mark.parametrize("how", ["load", "close"])
def test_a_stream_ends_with_its_network(accelerator, case, how):
    _, x, _ = case
    answers, (other, _) = accelerator.stream(x), network(1)
    next(answers)
    if how == "close":
        accelerator.close()
    accelerator.load(other)
    with pytest.raises(cnna.CnnaError, match="no longer loaded"):
        next(answers)
    np.testing.assert_equal(accelerator.predict(x), other.predict(x))


@on_a_core
def test_nothing_is_kept_of_earlier_frames(accelerator, case):
    _, x, _ = case
    answers, objects = accelerator.stream(x[n % 4] for n in count()), []
    for _ in range(2):
        for _ in islice(answers, 40):
            pass
        gc.collect()
        objects.append(len(gc.get_objects()))
    assert objects[1] - objects[0] < 20


@pytest.mark.parametrize("source", ["video.mp4", 7, np.zeros((48, 64, 3), np.uint8), {"x": 1}])
def test_what_is_no_source_of_frames_is_refused_at_once(source):
    with cnna.Accelerator() as accelerator:
        accelerator.load(cnna.demo_folder() / "fashion_vgg.cnna")
        with pytest.raises(cnna.CnnaError, match="cannot take its frames from"):
            accelerator.stream(source)
