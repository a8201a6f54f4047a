// The Verilated core and its DRAM, clocked together.
#pragma once

#include <verilated.h>

#include <cstdint>
#include <memory>

#include "Vcnna_core.h"
#include "dram.hpp"

#define ADDRESS_PINS(channel) \
  {core.channel##valid, core.channel##ready, core.channel##addr, core.channel##len}
#define READ_PINS(port)                                                             \
  {ADDRESS_PINS(port##_ar), core.port##_rvalid, core.port##_rresp, core.port##_rlast, \
   core.port##_rready,      &core.port##_rdata, sizeof core.port##_rdata}

namespace cnna {

inline std::unique_ptr<VerilatedContext> poisoning_context() {
  auto context = std::make_unique<VerilatedContext>();
  context->randReset(2);  // every register and RAM powers up as noise
  context->randSeed(1);
  context->threads(1);
  context->assertOn(false);
  context->fatalOnError(false);
  return context;
}

struct Simulator {
  Simulator(double bytes_per_cycle, uint64_t latency, unsigned burst_beats)
      : dram(memory,
             {READ_PINS(m_axi_program), READ_PINS(m_axi_weights), READ_PINS(m_axi_weights2),
              READ_PINS(m_axi_maps), READ_PINS(m_axi_results)},
             {ADDRESS_PINS(m_axi_results_aw), core.m_axi_results_wvalid, core.m_axi_results_wlast,
              core.m_axi_results_bready, core.m_axi_results_wready, core.m_axi_results_bvalid,
              core.m_axi_results_bresp, &core.m_axi_results_wdata,
              sizeof core.m_axi_results_wdata},
             bytes_per_cycle, latency, burst_beats) {
    core.aresetn = 0;
    core.s_axi_control_awvalid = core.s_axi_control_wvalid = core.s_axi_control_arvalid = 0;
    core.s_axi_control_bready = core.s_axi_control_rready = 1;
    core.s_axi_control_wstrb = 0xF;
    for (int i = 0; i < 16; ++i) edge();
    core.aresetn = 1;
    context->assertOn(true);
  }

  void edge() {
    core.aclk = core.aclk2x = 0;
    core.eval();
    if (CNNA_PUMPING) {  // the fast clock also rises in the middle of a bus cycle
      core.aclk2x = 1;
      core.eval();
      core.aclk2x = 0;
      core.eval();
    }
    core.aclk = core.aclk2x = 1;
    core.eval();
  }

  void cycle() {
    dram.cycle();
    edge();
    ++edges;
  }

  // Clocks the core through the edge at which `signal` is high.
  void await(const uint8_t& signal) {
    for (int patience = 100; !signal; cycle()) {
      if (!patience--) {
        dram.first_violation = "the control port does not answer";
        return;
      }
    }
    cycle();
  }

  std::unique_ptr<VerilatedContext> context = poisoning_context();
  Vcnna_core core{context.get()};
  Memory memory;
  Dram dram;
  uint64_t edges = 0;
};

// Verilator finds its context through the thread, which other simulators may share.
inline Simulator& enter(Simulator* simulator) {
  Verilated::threadContextp(simulator->context.get());
  return *simulator;
}

}  // namespace cnna
