import pickle

import pytest

from cnna.errors import CnnaError
from cnna.hardware import boards
from cnna.workers import process
from cnna.workers.edition import cnna_edition


def apart(task, shared, edition=None):
    return process.run_apart(pickle.dumps(task), pickle.dumps(shared), edition or cnna_edition())


def test_a_task_gets_the_shared_argument():
    assert apart(sorted, [2, 1]) == [1, 2]


def test_a_refusal_reaches_the_caller():
    with pytest.raises(CnnaError, match="no-such-board"):
        apart(boards.load, "no-such-board")


def test_a_crash_says_how_the_process_ended():
    with pytest.raises(process.Crash, match=r"ended by signal 9\. Its last words were: alas"):
        apart(exec, "import os; os.write(2, b'alas'); os.kill(os.getpid(), 9)")


def test_sources_that_change_under_the_work_stop_it():
    with pytest.raises(CnnaError, match="changed"):
        apart(repr, None, "another")
