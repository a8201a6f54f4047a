"""What runs under the sanitizers, in a process of its own. Takes a configuration and a library."""

import sys

import numpy as np
import pytest

from cnna.errors import CheckError
from cnna.hardware import isa
from cnna.runtime import control
from sim.benches.programs import random_program
from tests.cores import CONFIGS, assert_exact, driver_for, format_for
from tests.hls.faults import FAULTS, FUSED_FAULTS, MISTAKES, Instructions, execute, leaves
from tests.hls.fused import Tiles
from tests.random_networks import random_network


def wild_tile(device, config, rng):
    """Steps, limits and channel records are noise, so indices and sums take any value."""

    def noise(record):
        kinds = (isa.Kind.WRAPPING, isa.Kind.SIGNED)
        halves = {f.name: 1 << f.bits - 1 for f in record.fields if f.kind in kinds}
        return {name: int(rng.integers(-half, half)) for name, half in halves.items()}

    data = control.filled(device, rng.integers(0, 256, 8192, np.uint8)).address
    return Instructions(device, config).tile(
        load={"source": data, "columns": 600},
        compute=noise(isa.COMPUTE)
        | {"weights": data, "clear": 0, "rows": 3, "columns": 50, "width": 65535, "height": 65535},
        store=noise(isa.STORE)
        | {"channels": data, "residual": data, "add_residual": 1, "planes": 5, "columns": 120},
    )


def try_fusion(driver):
    for message, program in FUSED_FAULTS.values():
        with pytest.raises(CheckError, match=message):
            execute(driver.device, program(Tiles(driver.device, driver.config)))
    for case, _ in MISTAKES.values():
        assert leaves(driver, case)
    t, rng = Tiles(driver.device, driver.config), np.random.default_rng(0)
    for _ in range(8):  # places and strides are noise
        source, target, residual = map(int, rng.integers(0, 1 << 63, 3) >> rng.integers(0, 50, 3))
        box = {"on_chip": 1, "rows": 3, "planes": 3, "row_stride": int(rng.integers(1 << 32))}
        adds = {"add_residual": 1, "residual_on_chip": 1, "residual": residual, "target": target}
        execute(driver.device, t.tile(load=box | {"source": source}, store=box | adds))


if __name__ == "__main__":
    config = CONFIGS[sys.argv[1]]
    with driver_for(config, lambda _: sys.argv[2]) as driver:
        for message, program in FAULTS.values():
            with pytest.raises(CheckError, match=message):
                execute(driver.device, program(Instructions(driver.device, config)))
        for seed in range(4):
            random_program(config, seed).run(driver.device)
            execute(driver.device, wild_tile(driver.device, config, np.random.default_rng(seed)))
        if config.fusion:
            try_fusion(driver)
        net, x = random_network(0, format_for(config))
        assert_exact(driver, net, x[:1])
    print("clean")
