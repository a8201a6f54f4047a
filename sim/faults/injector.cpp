// What a campaign of soft errors needs beside the harness, for cnna/faults/injector.py: the core's
// registers by name, and checkpoints of them and of the DRAM.
#include <verilated_syms.h>

#include <cstring>

#include "simulator.hpp"

using cnna::Simulator;

namespace {

constexpr uint32_t kControl = 0x00, kIdle = 4;

struct Span {
  void* place;
  uint64_t bytes;
};

// The DRAM's state, and then each of `registers`.
template <class Visit>
void each_state(Simulator& simulator, const Span* registers, uint64_t count, Visit visit) {
  simulator.dram.each_state(visit);
  for (uint64_t k = 0; k < count; ++k) visit(registers[k].place, registers[k].bytes);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// Where a public variable lies, and the bytes in one word of it. 0 if there is no such variable.
uint32_t cnna_find(Simulator* simulator, const char* scope, const char* name, Span* found) {
  const VerilatedScope* holder = enter(simulator).context->scopeFind(scope);
  const VerilatedVar* variable = holder ? holder->varFind(name) : nullptr;
  if (!variable) return 0;
  *found = {variable->datap(), variable->totalSize()};
  return variable->entSize();
}

// Returns the size of a checkpoint, and writes one unless `state` is null.
uint64_t cnna_save(Simulator* simulator, const Span* registers, uint64_t count, uint8_t* state) {
  uint64_t size = 0;
  each_state(*simulator, registers, count, [&](const void* place, uint64_t bytes) {
    if (state) std::memcpy(state + size, place, bytes);
    size += bytes;
  });
  return size;
}

void cnna_restore(Simulator* simulator, const Span* registers, uint64_t count,
                  const uint8_t* state) {
  each_state(*simulator, registers, count, [&](void* place, uint64_t bytes) {
    std::memcpy(place, state, bytes);
    state += bytes;
  });
}

// Runs for at most this many cycles, while the host reads CONTROL without a pause. Returns how many
// of them were left when it saw the core idle, or -1 if it did not. Registers may have been changed
// from outside, so the logic settles first. A broken rule stops nothing.
int64_t cnna_poll(Simulator* simulator, uint64_t cycles) {
  Vcnna_core& core = enter(simulator).core;
  simulator->context->assertOn(false);
  core.s_axi_control_araddr = kControl;
  core.s_axi_control_arvalid = 1;
  core.eval();
  while (cycles--) {
    const bool idle = core.s_axi_control_rvalid && core.s_axi_control_rdata & kIdle;
    simulator->cycle();
    if (idle) {
      core.s_axi_control_arvalid = 0;
      return cycles;
    }
  }
  return -1;
}

}  // extern "C"
#pragma GCC visibility pop
