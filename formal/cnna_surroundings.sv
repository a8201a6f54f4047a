// All that the proofs of cnna_core assume: a reset, a host and a memory that keep AXI's rules and
// are otherwise free. Any response may be an error. Proofs assume the assertions of `u_host_*`.
`define READER(port) \
  cnna_any_reader u_``port ( \
      .clk_i, .rst_i, .arvalid_i(cnna_core.m_axi_``port``_arvalid), \
      .arready_i(cnna_core.m_axi_``port``_arready), .arlen_i(cnna_core.m_axi_``port``_arlen), \
      .rvalid_i(cnna_core.m_axi_``port``_rvalid), .rlast_i(cnna_core.m_axi_``port``_rlast) \
  );

module cnna_any_reader
  import cnna_pkg::*;
(
    input logic       clk_i,
    input logic       rst_i,
    input logic       arvalid_i,
    input logic       arready_i,
    input logic [7:0] arlen_i,
    input logic       rvalid_i,
    input logic       rlast_i
);
  logic [$clog2(MostOpenBursts+1)-1:0] open;
  logic [7:0] len, beat_q;

  cnna_open_bursts u_open (
      .clk_i, .rst_i, .opens_i(arvalid_i && arready_i), .len_i(arlen_i),
      .closes_i(rvalid_i && rlast_i), .count_o(open), .oldest_len_o(len)
  );

  always_ff @(posedge clk_i) begin
    if (rvalid_i) begin
      as_asked_first : assume (open != '0);
      as_asked_last : assume (rlast_i == (beat_q == len));
      beat_q <= rlast_i ? '0 : beat_q + 1'b1;
    end
    if (rst_i) beat_q <= '0;
  end
endmodule

module cnna_surroundings
  import cnna_pkg::*;
(
    input logic clk_i,
    input logic rst_i
);
  // AMD asks for 16 cycles.
  localparam int ResetCycles = 3;
  logic [ResetCycles-1:0] due_q = '1;
  logic rst_q = 1'b1;

  always_ff @(posedge clk_i) begin
    rst_q <= rst_i;
    due_q <= (rst_i && !rst_q ? '1 : due_q) >> 1;
    long_reset : assume (rst_i || !due_q[0]);
  end

  `READER(program)
  `READER(weights)
  `READER(weights2)
  `READER(maps)
  `READER(results)

  logic [$clog2(MostOpenBursts+1)-1:0] owed_q;  // responses to complete writes
  logic complete, responds;

  assign complete = cnna_core.u_monitor.write_complete;
  assign responds = cnna_core.m_axi_results_bvalid;

  always_ff @(posedge clk_i) begin
    only_when_written : assume (!responds || owed_q != '0);
    if (complete != responds) owed_q <= complete ? owed_q + 1'b1 : owed_q - 1'b1;
    if (rst_i) owed_q <= '0;
  end

  cnna_channel_rules #(.Width(8)) u_host_aw (
      .clk_i, .rst_i, .valid_i(cnna_core.s_axi_control_awvalid),
      .ready_i(cnna_core.s_axi_control_awready), .payload_i(cnna_core.s_axi_control_awaddr)
  );
  cnna_channel_rules #(.Width(36)) u_host_w (
      .clk_i, .rst_i, .valid_i(cnna_core.s_axi_control_wvalid),
      .ready_i(cnna_core.s_axi_control_wready),
      .payload_i({cnna_core.s_axi_control_wdata, cnna_core.s_axi_control_wstrb})
  );
  cnna_channel_rules #(.Width(8)) u_host_ar (
      .clk_i, .rst_i, .valid_i(cnna_core.s_axi_control_arvalid),
      .ready_i(cnna_core.s_axi_control_arready), .payload_i(cnna_core.s_axi_control_araddr)
  );
endmodule

`undef READER

bind cnna_core cnna_surroundings u_surroundings (.clk_i(aclk), .rst_i(!aresetn));
