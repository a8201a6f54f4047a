"""Every notebook runs, on this machine with a simulator and then on a simulated board."""

import json
import shutil

import nbformat
import pytest
from nbclient import NotebookClient

from cnna.hardware.settings import resolve
from cnna.toolchain.sources import shipped
from tests.board import environments
from tests.board.overlays import write_overlay

NAMES = sorted(path.name for path in shipped("overlays/notebooks").glob("*.ipynb"))
# What each prints on a PC, and on a board.
EXPECTED = {
    "1-classify.ipynb": ("Source: csim", "Source: board"),
    "2-power.ipynb": ("No power is given", "4.00 W"),
    "3-your-model.ipynb": ("bit for bit", "bit for bit"),
    "4-detect.ipynb": ("no watts (csim)", "4.00 W (board)"),
}
BECOME_A_BOARD = """
from pathlib import Path
from cnna.runtime.devices import csim
from tests.board.simulated import simulated_board

context = simulated_board(Path("root").absolute(), library=csim.library)
context.__enter__().write_file("rails/5V.power", 4_000_000)
"""


def executed(path, kernel, before=""):
    """All that the notebook shows, by kind."""
    notebook = nbformat.read(path, as_version=4)
    notebook.cells[0].source = before + notebook.cells[0].source + "\nSECONDS = 1"
    NotebookClient(
        notebook, kernel_name=kernel, resources={"metadata": {"path": path.parent}}
    ).execute()
    shown = {"text/plain": "", "text/html": "", "image/png": ""}
    for output in (output for cell in notebook.cells for output in cell.get("outputs", ())):
        for kind, content in output.get("data", {"text/plain": output.get("text")}).items():
            shown[kind] = shown.get(kind, "") + content
    return shown


@pytest.fixture
def board_kernel(tmp_path, monkeypatch):
    argv = [str(environments.python("pynq-3.0.1")), "-m", "ipykernel", "-f", "{connection_file}"]
    folder = tmp_path / "jupyter" / "kernels" / "board"
    folder.mkdir(parents=True)
    (folder / "kernel.json").write_text(json.dumps({"argv": argv, "display_name": "board"}))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    monkeypatch.setenv("PYTHONPATH", str(environments.ROOT))
    return "board"


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_it_runs_on_a_pc_and_on_a_board(cli, tmp_path, board_kernel, name):
    pc, board = tmp_path / "pc", tmp_path / "board"
    for folder in (pc, board):
        assert cli("notebooks", folder).status == 0
    on_the_pc = executed(pc / name, "python3")
    for trained in pc.glob("*.cnna"):
        shutil.copy(trained, board)
    shutil.copytree(shipped("models/demo/images/bag"), board / "pictures")
    write_overlay(board, "ultra96v2", resolve(16))
    on_the_board = executed(board / name, board_kernel, BECOME_A_BOARD)

    assert "simulated" in on_the_pc["text/plain"] and "simulated" not in on_the_board["text/plain"]
    assert "on the FPGA" in on_the_board["text/plain"]
    if name == "4-detect.ipynb":
        assert "2 frames at" in on_the_board["text/plain"]
        assert "bright patch" in on_the_board["text/html"]
    for shown, expected in zip((on_the_pc, on_the_board), EXPECTED[name], strict=True):
        assert expected in shown["text/plain"] and "<table>" in shown["text/html"]
        if name == "3-your-model.ipynb":
            assert int(shown["text/plain"].split("Top-1 ")[-1].split("%")[0]) >= 80
        elif name == "4-detect.ipynb":
            assert "image/jpeg" in shown["text/html"]
        else:
            assert shown["image/png"] or "image/png" in shown["text/html"]


def test_copying_keeps_a_notebook_that_is_there(cli, tmp_path):
    (tmp_path / NAMES[0]).write_text("mine")
    result = cli("notebooks", tmp_path, "--json").json
    assert result["kept"] == [str(tmp_path / NAMES[0])] and len(result["written"]) == 3
    assert (tmp_path / NAMES[0]).read_text() == "mine"
    assert "cannot make" in cli("notebooks", tmp_path / NAMES[0]).refusal
