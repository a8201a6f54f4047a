"""What a build found, from the manifest that its Tcl wrote."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cnna.hardware.boards import Chip
from cnna.hardware.config import Config


@dataclass(frozen=True)
class Manifest:
    """`config` has the timed clock. `utilization` holds what Vivado reported, and `document` the
    whole file, which docs/reference/results.md describes."""

    core: str
    board: str
    chip: Chip
    config: Config
    vivado: str
    target_clock_mhz: float
    setup_slack_ns: float
    utilization: Mapping[str, float]
    document: Mapping[str, Any]

    @classmethod
    def read(cls, path: Path) -> Manifest:
        document = json.loads(path.read_bytes())
        return cls(
            core=document["core"],
            board=document["board"],
            chip=Chip(**document["chip"]),
            config=Config.as_built(document["config"]),
            vivado=document["vivado"],
            target_clock_mhz=document["target_clock_mhz"],
            setup_slack_ns=document["attempts"][-1]["setup_slack_ns"],
            utilization={
                k: used for k, used in document["utilization"].items() if used is not None
            },
            document=document,
        )
