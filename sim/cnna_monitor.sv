// Holds every port of cnna_core to the rules of AXI, under cocotb and in the proofs of formal/. It
// binds itself into the core, and reads the pins by their names there.
`define TAKES(channel) (cnna_core.channel``valid && cnna_core.channel``ready)
`define ADDRESS_PINS(channel) \
    .valid_i(cnna_core.channel``valid), .ready_i(cnna_core.channel``ready), \
    .id_i(cnna_core.channel``id), .address_i(cnna_core.channel``addr), \
    .len_i(cnna_core.channel``len), .size_i(cnna_core.channel``size), \
    .burst_i(cnna_core.channel``burst), .cache_i(cnna_core.channel``cache), \
    .prot_i(cnna_core.channel``prot)

module cnna_monitor #(
    parameter int AxiBits    = 128,
    parameter int MapBits    = 128,
    parameter int WeightBits = 128,
    parameter int BurstBeats = 16
) (
    input logic clk_i,
    input logic rst_i,
    input logic idle_i  // between runs
);
`ifdef VERILATOR
  // Registers power up as noise, so no assertion holds until a reset has reached every unit.
  int reset_cycles = 0;
  initial $assertoff;
  always @(posedge clk_i) begin
    reset_cycles <= rst_i ? reset_cycles + 1 : 0;
    if (reset_cycles == 4) $asserton;
  end
`endif

  // The delay lines have no reset, so a run must not start until the last one has left them. A host
  // is slower than a small array's lines, so this holds every core to those of the tallest: 64 rows
  // and the stages around them.
  localparam int LongestPipelineCycles = 80;
  logic [$clog2(LongestPipelineCycles+1)-1:0] idle_cycles = '0;
  logic rested;

  assign rested = int'(idle_cycles) == LongestPipelineCycles;
  always @(posedge clk_i) begin
    if (!idle_i) idle_cycles <= '0;
    else if (!rested) idle_cycles <= idle_cycles + 1'b1;
    rests_between_runs : assert (idle_i || idle_cycles == '0 || rested);
  end

  cnna_burst_rules #(.DataBits(AxiBits), .BurstBeats(BurstBeats)) u_program_ar (
      .clk_i, .rst_i, .idle_i, `ADDRESS_PINS(m_axi_program_ar),
      .response_valid_i(cnna_core.m_axi_program_rvalid),
      .response_ready_i(cnna_core.m_axi_program_rready), .closes_i(cnna_core.m_axi_program_rlast)
  );
  cnna_burst_rules #(.DataBits(WeightBits), .BurstBeats(BurstBeats)) u_weights_ar (
      .clk_i, .rst_i, .idle_i, `ADDRESS_PINS(m_axi_weights_ar),
      .response_valid_i(cnna_core.m_axi_weights_rvalid),
      .response_ready_i(cnna_core.m_axi_weights_rready), .closes_i(cnna_core.m_axi_weights_rlast)
  );
  cnna_burst_rules #(.DataBits(WeightBits), .BurstBeats(BurstBeats)) u_weights2_ar (
      .clk_i, .rst_i, .idle_i, `ADDRESS_PINS(m_axi_weights2_ar),
      .response_valid_i(cnna_core.m_axi_weights2_rvalid),
      .response_ready_i(cnna_core.m_axi_weights2_rready), .closes_i(cnna_core.m_axi_weights2_rlast)
  );
  cnna_burst_rules #(.DataBits(MapBits), .BurstBeats(BurstBeats)) u_maps_ar (
      .clk_i, .rst_i, .idle_i, `ADDRESS_PINS(m_axi_maps_ar),
      .response_valid_i(cnna_core.m_axi_maps_rvalid),
      .response_ready_i(cnna_core.m_axi_maps_rready), .closes_i(cnna_core.m_axi_maps_rlast)
  );
  cnna_burst_rules #(.DataBits(MapBits), .BurstBeats(BurstBeats)) u_results_ar (
      .clk_i, .rst_i, .idle_i, `ADDRESS_PINS(m_axi_results_ar),
      .response_valid_i(cnna_core.m_axi_results_rvalid),
      .response_ready_i(cnna_core.m_axi_results_rready), .closes_i(cnna_core.m_axi_results_rlast)
  );
  cnna_burst_rules #(.DataBits(MapBits), .BurstBeats(BurstBeats)) u_results_aw (
      .clk_i, .rst_i, .idle_i, `ADDRESS_PINS(m_axi_results_aw),
      .response_valid_i(cnna_core.m_axi_results_bvalid),
      .response_ready_i(cnna_core.m_axi_results_bready), .closes_i(1'b1)
  );

  logic write_complete;

  cnna_write_rules #(.DataBits(MapBits), .BurstBeats(BurstBeats)) u_results_w (
      .clk_i, .rst_i, .idle_i,
      .announces_i(`TAKES(m_axi_results_aw)), .len_i(cnna_core.m_axi_results_awlen),
      .valid_i(cnna_core.m_axi_results_wvalid), .ready_i(cnna_core.m_axi_results_wready),
      .data_i(cnna_core.m_axi_results_wdata), .strobes_i(cnna_core.m_axi_results_wstrb),
      .last_i(cnna_core.m_axi_results_wlast), .complete_o(write_complete)
  );

  cnna_control_rules u_control (
      .clk_i, .rst_i,
      .offers_write_i(cnna_core.s_axi_control_awvalid && cnna_core.s_axi_control_wvalid),
      .offers_read_i(cnna_core.s_axi_control_arvalid),
      .takes_address_i(`TAKES(s_axi_control_aw)), .takes_data_i(`TAKES(s_axi_control_w)),
      .bvalid_i(cnna_core.s_axi_control_bvalid), .bready_i(cnna_core.s_axi_control_bready),
      .bresp_i(cnna_core.s_axi_control_bresp), .takes_read_i(`TAKES(s_axi_control_ar)),
      .rvalid_i(cnna_core.s_axi_control_rvalid), .rready_i(cnna_core.s_axi_control_rready),
      .rdata_i(cnna_core.s_axi_control_rdata), .rresp_i(cnna_core.s_axi_control_rresp)
  );
endmodule

`undef ADDRESS_PINS
`undef TAKES

bind cnna_core cnna_monitor #(
    .AxiBits(AxiBits), .MapBits(MapBits), .WeightBits(WeightBits), .BurstBeats(BurstBeats)
) u_monitor (
    .clk_i(aclk), .rst_i(!aresetn), .idle_i(rst)
);
