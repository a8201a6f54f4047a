"""Does what a page says, in the current folder."""

import io
import json
import re
import shlex
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

from cnna.hardware.config import Config
from cnna.hardware.settings import resolve
from tests.board import environments
from tests.board.overlays import write_overlay
from tests.manual.exemptions import as_run

# A page may well tell its reader to reboot, so no other program is started unseen.
PROGRAMS = ("cnna", "vivado", "cd")
_MAIN = "from cnna.cli import main; raise SystemExit(main())"


class Reader:
    """`variables` are those of its Python session, and `printed` is all that it has seen."""

    def __init__(self, variables):
        self.variables, self.printed = dict(variables), ""

    def follow(self, block):
        commands = list(filter(None, map(as_run, block.commands)))
        if not commands:
            return
        on_board = "cnna.bit" in block.text
        if block.language == "sh":
            self._shell(commands, _board_python() if on_board else [sys.executable, "-c"])
        elif block.language == "toml":
            Path(re.match(r"# (\w+\.toml)", block.text)[1]).write_text(block.text)
        elif on_board:
            self._start([*_board_python(), block.text])
        else:
            with redirect_stdout(io.StringIO()) as output:
                exec(block.text, self.variables)
            self.printed += output.getvalue()

    def _shell(self, commands, python):
        assert all(command.split()[0] in PROGRAMS for command in commands), commands
        cnna = f'cnna() {{ {shlex.join([*python, _MAIN])} "$@"; }}'
        self._start(["bash", "-e", "-v", "-c", "\n".join([cnna, *commands])])

    def _start(self, argv):
        done = subprocess.run(argv, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stdout + done.stderr
        self.printed += done.stdout


def _board_python():
    """The stand-in Vivado's bitstream holds no circuit, so make one from its manifest.

    A page that builds no overlay gets the board's default.
    """
    if (manifest := Path("overlay/cnna.json")).exists():
        built = json.loads(manifest.read_text())
        write_overlay(Path(), built["board"], Config(**built["config"]))
    else:
        write_overlay(Path(), "ultra96v2", resolve(16, "ultra96v2"))
    return [str(environments.python("pynq-3.0.1")), "-m", "tests.manual.on_board"]
