// The simulator as a shared library, for cnna/runtime/devices/simulator.py.
#include "simulator.hpp"

using cnna::Simulator;

#pragma GCC visibility push(default)
extern "C" {

Simulator* cnna_open(double bytes_per_cycle, uint64_t latency, uint32_t burst_beats) {
  return new Simulator(bytes_per_cycle, latency, burst_beats);
}

void cnna_close(Simulator* simulator) { delete &enter(simulator); }

void cnna_map(Simulator* simulator, uint64_t address, uint8_t* bytes, uint64_t size) {
  simulator->memory.map(address, bytes, size);
}

void cnna_unmap(Simulator* simulator, uint64_t address) { simulator->memory.unmap(address); }

void cnna_write(Simulator* simulator, uint32_t offset, uint32_t value) {
  Vcnna_core& core = enter(simulator).core;
  core.s_axi_control_awaddr = offset;
  core.s_axi_control_wdata = value;
  core.s_axi_control_awvalid = core.s_axi_control_wvalid = 1;
  simulator->await(core.s_axi_control_awready);
  core.s_axi_control_awvalid = core.s_axi_control_wvalid = 0;
  simulator->await(core.s_axi_control_bvalid);
}

uint32_t cnna_read(Simulator* simulator, uint32_t offset) {
  Vcnna_core& core = enter(simulator).core;
  core.s_axi_control_araddr = offset;
  core.s_axi_control_arvalid = 1;
  simulator->await(core.s_axi_control_arready);
  core.s_axi_control_arvalid = 0;
  simulator->await(core.s_axi_control_rvalid);
  return core.s_axi_control_rdata;
}

// Runs until the interrupt line is high, or for this many cycles.
void cnna_advance(Simulator* simulator, uint64_t cycles) {
  Simulator& s = enter(simulator);
  while (cycles-- && !s.core.irq && !s.context->gotError()) s.cycle();
}

uint64_t cnna_cycles(const Simulator* simulator) { return simulator->edges; }
uint64_t cnna_bytes_read(const Simulator* simulator) { return simulator->dram.bytes_read; }
uint64_t cnna_bytes_written(const Simulator* simulator) { return simulator->dram.bytes_written; }

// Empty unless the design has broken a rule.
const char* cnna_fault(const Simulator* simulator) {
  if (simulator->context->gotError()) return "an assertion in the RTL failed";
  return simulator->dram.first_violation.c_str();
}

}  // extern "C"
#pragma GCC visibility pop
