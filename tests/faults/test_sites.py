"""The list of sites comes from the design, and misses nothing that holds state."""

from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from cnna.faults.injector import Injector
from cnna.faults.sites import Register, sites
from cnna.faults.tasks import Draw, experiment_on
from cnna.hardware import rtl
from cnna.runtime.devices.verilated import parameter_options
from tests.faults.subjects import CORES, built, subject

NEW_RTL = """
module inner #(parameter bit Registered = 0) (input logic clk, d, output logic q);
  if (Registered) begin : g_yes always_ff @(posedge clk) q <= d; end
  else begin : g_no assign q = d; end
endmodule
module cnna_core (input logic clk, d, input logic [1:0] index, output logic [1:0] q);
  typedef enum logic [2:0] {A, B} state_e;
  typedef struct packed { state_e state; logic [3:0][4:0] rows; } pair_t;
  pair_t pair;
  logic [6:0] memory[3][2];
  logic [1:0] place;
  assign place = index;
  always_ff @(posedge clk) {pair.rows[place][0], memory[place][d]} <= {8{d}};
  for (genvar k = 0; k < 2; k++) begin : g_copy
    inner #(.Registered(k)) u_inner (.clk, .d, .q(q[k]));
  end
endmodule
"""


def test_new_rtl_is_found_without_being_named(tmp_path):
    (path := tmp_path / "new.sv").write_text(NEW_RTL)
    found = {each.path: (each.words, each.width) for each in sites([path], []).registers}
    assert found == {"pair": (1, 23), "memory": (6, 7), "g_copy[1].u_inner.q": (1, 1)}


def test_the_checkers_own_bits_are_sites_and_an_unprotected_core_has_none():
    checks = {}
    for level, config in CORES.items():
        registers = sites(rtl.sources(), parameter_options(config)).registers
        checks[level] = [each.path for each in registers if "_check." in each.path]
        checks[level] += [each.path for each in registers if each.module == "cnna_parity"]
    assert not checks["none"]
    assert any("u_array_check.block_sums_q" in path for path in checks["full"])
    assert any(path.endswith("wrong_q") for path in checks["full"])


def test_a_register_belongs_to_the_innermost_unit_around_it():
    def unit(instance):
        return Register("", f"cnna_core{instance}", "", "q", 1, 1).unit

    assert unit(".u_compute.u_array.g_lane[0].u_value") == "array"
    assert unit(".u_compute.g_checked.u_array_check") == "array"
    assert unit(".u_compute.u_arrays_neighbour") == "sequencer"
    assert unit("") == "control"


def test_every_bit_and_every_cycle_is_as_likely():
    registers = [
        Register("", "", "", "", words, width) for words, width in ((1, 1), (3, 2), (1, 3))
    ]
    flips = list(map(Draw(registers, cycles=5, seed=0), range(5000)))
    bits = Counter((flip.register, flip.word, flip.bit) for flip in flips)
    cycles = Counter(flip.cycle for flip in flips)
    assert (len(bits), sorted(cycles)) == (10, [0, 1, 2, 3, 4])
    assert list(bits.values()) == pytest.approx([500] * 10, rel=0.15)
    assert list(cycles.values()) == pytest.approx([1000] * 5, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("protection", CORES)
def test_the_sites_are_all_of_the_state(protection):
    """A checkpoint has nothing else of the core, and yet it wipes out any past."""
    with experiment_on(built(protection), subject(protection), 0) as experiment:
        injector, moments = experiment._injector, experiment._moments
        rng = np.random.default_rng(0)
        for number in rng.integers(len(moments) - 1, size=10):
            for register in rng.integers(len(injector.registers), size=500):
                injector.flip(register, 0, 0)
            injector.poll(50)
            injector.restore(moments[number].checkpoint)
            injector.poll(moments[number + 1].cycle - moments[number].cycle)
            assert injector.is_at(moments[number + 1].checkpoint)


@pytest.mark.slow
def test_a_flip_turns_over_one_bit_of_a_checkpoint():
    with closing(Injector(built("none"), CORES["none"])) as injector:
        for number, register in list(enumerate(injector.registers))[::7]:
            (before,) = injector.save()
            injector.flip(number, register.words - 1, register.width - 1)
            assert np.unpackbits(before ^ injector.save()[0]).sum() == 1, register.path
