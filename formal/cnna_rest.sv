// After an abort, a bus error or an alarm the core halts, each port becomes quiet, and the run
// ends.
//
// A port is stalled in a cycle in which it is the bus's turn and nothing moves. A fair bus is one
// that does not stall a port for ever. So it is enough to bound the other cycles.
module cnna_port_rest #(
    parameter int MostCycles = 8
) (
    input logic clk_i,
    input logic halt_i,
    input logic quiet_i,
    input logic bus_has_turn_i,
    input logic moves_i
);
  logic [$clog2(MostCycles+1)-1:0] cycles_q;
  logic was_quiet_q;

  always_ff @(posedge clk_i) begin
    was_quiet_q <= halt_i && quiet_i;
    if (!halt_i) cycles_q <= '0;
    else if (!quiet_i && (moves_i || !bus_has_turn_i)) cycles_q <= cycles_q + 1'b1;
    becomes_quiet : assert (!halt_i || int'(cycles_q) < MostCycles);
    stays_quiet : assert (!halt_i || !was_quiet_q || quiet_i);
    finishes_bursts : cover (halt_i && quiet_i && int'(cycles_q) >= MostCycles / 2);
  end
endmodule

`define TAKES(channel) (cnna_core.channel``valid && cnna_core.channel``ready)
`define FAILS(channel) (cnna_core.channel``valid && cnna_core.channel``resp[1])
`define READER(port, reader) \
  cnna_port_rest #(.MostCycles(MostOpenBursts * (1 + BurstBeats) + 2)) u_``port ( \
      .clk_i, .halt_i, .quiet_i(cnna_core.reader.quiet_o), \
      .bus_has_turn_i(cnna_core.m_axi_``port``_arvalid \
          || cnna_core.u_surroundings.u_``port.open != '0), \
      .moves_i(`TAKES(m_axi_``port``_ar) || cnna_core.m_axi_``port``_rvalid) \
  );

module cnna_rest
  import cnna_pkg::*;
#(
    parameter int BurstBeats  = 16,
    parameter int WeightPorts = 1
) (
    input logic clk_i,
    input logic rst_i,
    input logic halt_i,
    input logic idle_i
);
  `READER(program, u_program)
  `READER(weights, u_weights.g_port[0].u_reader)
  `READER(maps, u_maps)
  `READER(results, u_operands)
  if (WeightPorts == 2) begin : g_second
    `READER(weights2, u_weights.g_port[1].u_reader)
  end

  // A slave may wait for both a burst's address and its data before it takes either.
  logic has_address, has_data;

  assign has_address = cnna_core.m_axi_results_awvalid || cnna_core.u_monitor.u_results_w.announced;
  assign has_data = cnna_core.m_axi_results_wvalid || cnna_core.u_monitor.u_results_w.sent;

  cnna_port_rest #(.MostCycles(MostOpenBursts * (2 + BurstBeats) + 4)) u_writes (
      .clk_i, .halt_i, .quiet_i(cnna_core.u_writer.quiet_o),
      .bus_has_turn_i((has_address && has_data) || cnna_core.u_surroundings.owed_q != '0),
      .moves_i(`TAKES(m_axi_results_aw) || `TAKES(m_axi_results_w) || `TAKES(m_axi_results_b))
  );

  logic fails, aborts, all_quiet, ends_q, halted_q;
  logic [1:0] faults_q;

  assign fails = `FAILS(m_axi_program_r) || `FAILS(m_axi_weights_r) || `FAILS(m_axi_maps_r)
      || (WeightPorts == 2 && `FAILS(m_axi_weights2_r)) || `FAILS(m_axi_results_r)
      || `FAILS(m_axi_results_b) || (cnna_core.Protection != 0 && cnna_core.u_control.alarm_i);
  assign aborts = `TAKES(s_axi_control_aw) && cnna_core.s_axi_control_awaddr == RegAbort
      && cnna_core.s_axi_control_wstrb[0] && cnna_core.s_axi_control_wdata[0];
  assign all_quiet = u_program.quiet_i && u_maps.quiet_i && u_results.quiet_i && u_writes.quiet_i
      && &cnna_core.u_weights.quiet;

  always_ff @(posedge clk_i) begin
    faults_q <= idle_i ? '0 : {faults_q[0], fails || aborts};
    halted_q <= halt_i && !rst_i;
    ends_q   <= halt_i && !rst_i && all_quiet;
    run_halts : assert (!faults_q[1] || halt_i || idle_i);
    run_reports : assert (!faults_q[1] || idle_i || cnna_core.u_control.status_q != StatusOk);
    run_stays_halted : assert (!halted_q || halt_i || ends_q);
    run_ends : assert (!ends_q || (idle_i && cnna_core.u_control.done_q));
    run_is_aborted : cover (ends_q && cnna_core.u_control.status_q == StatusAborted);
    run_is_read : cover (`TAKES(s_axi_control_r) && cnna_core.s_axi_control_rdata == StatusAborted);
    run_fails : cover (ends_q && cnna_core.u_control.status_q == StatusWriteError);
  end

  // Why the monitor finds the core idle for long enough between runs.
  logic [7:0] waited, to_wait;

  assign waited = 8'(cnna_core.u_monitor.idle_cycles);
  assign to_wait = 8'(cnna_core.u_control.settling_q);
  settles : assert property (@(posedge clk_i)
      idle_i == (cnna_core.u_control.state_q == cnna_core.u_control.Idle)
      && waited <= cnna_core.u_monitor.LongestPipelineCycles
      && (!idle_i || cnna_core.u_monitor.rested
          || waited + to_wait >= cnna_core.u_control.SettleCycles));
endmodule

`undef TAKES
`undef FAILS
`undef READER

bind cnna_core cnna_rest #(.BurstBeats(BurstBeats), .WeightPorts(WeightPorts)) u_rest (
    .clk_i(aclk), .rst_i(!aresetn), .halt_i(halt), .idle_i(rst)
);
