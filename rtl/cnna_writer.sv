// Writes a stream of beats into boxes over an AXI4 port. A burst starts only when all its data
// is in the FIFO, so it never holds up the interconnect, and can finish after `halt_i`.
// `quiet_o` says that every burst has its response. The producer pushes no more than `FifoBeats`
// ahead of `sent_o`. With Fusion, `completed_o` counts the STOREs whose last burst has its
// response.
module cnna_writer
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int DataBits   = 128,
    parameter int BurstBeats = 16,
    parameter int FifoBeats  = 256,
    parameter int Fusion     = 0,
    parameter int Protection = 0
) (
    input  logic                clk_i,
    input  logic                rst_i,
    output logic                alarm_o,
    input  logic                halt_i,
    output logic                quiet_o,
    input  logic                box_valid_i,
    input  box_t                box_i,
    input  logic                box_is_store_i,
    output logic                box_done_o,
    output store_count_t        completed_o,
    input  logic                push_i,
    input  logic [DataBits-1:0] data_i,
    output logic                sent_o,
    output burst_t              aw_o,
    input  logic                awready_i,
    output logic                wvalid_o,
    output logic [DataBits-1:0] wdata_o,
    output logic                wlast_o,
    input  logic                wready_i,
    input  logic                bvalid_i
);
  localparam int CountBits = $clog2(FifoBeats) + 1;

  burst_t burst;
  logic request, may_open, any_open, enough_q, length_valid, data_valid;
  logic [CountBits-1:0] unclaimed_q;
  logic [7:0] beats_m1, beat_q;
  logic unused_length_room, unused_data_room;

  logic [4:0] alarms;
  assign alarm_o = alarms != '0;

  cnna_bursts #(.DataBits(DataBits), .BurstBeats(BurstBeats), .Protection(Protection)) u_bursts (
      .clk_i, .rst_i, .box_valid_i, .box_i, .box_done_o, .burst_o(burst), .take_i(request),
      .alarm_o(alarms[0])
  );

  assign request = enough_q && !aw_o.valid && may_open && !halt_i;

  always_ff @(posedge clk_i) begin
    if (request) aw_o <= burst;
    else if (awready_i) aw_o.valid <= 1'b0;
    unclaimed_q <= unclaimed_q + (request ? ~CountBits'(burst.beats_m1) : '0) + CountBits'(push_i);
    enough_q <= burst.valid && unclaimed_q > CountBits'(burst.beats_m1) && !request;
    if (sent_o) beat_q <= wlast_o ? '0 : beat_q + 1'b1;
    if (rst_i) begin
      aw_o.valid  <= 1'b0;
      unclaimed_q <= '0;
      enough_q    <= 1'b0;
      beat_q      <= '0;
    end
  end

  cnna_tokens #(.Most(MostOpenBursts), .AtReset(MostOpenBursts)) u_may_open (
      .clk_i, .rst_i, .give_i(bvalid_i), .take_i(request), .any_o(may_open)
  );
  cnna_tokens #(.Most(MostOpenBursts)) u_open (
      .clk_i, .rst_i, .give_i(request), .take_i(bvalid_i), .any_o(any_open)
  );
  assign quiet_o = !any_open;

  cnna_fifo #(.Width(8), .Depth(MostOpenBursts), .Protection(Protection)) u_lengths (
      .clk_i, .rst_i,
      .push_i(request), .data_i(burst.beats_m1), .room_o(unused_length_room),
      .valid_o(length_valid), .data_o(beats_m1), .pop_i(sent_o && wlast_o), .alarm_o(alarms[1])
  );
  cnna_fifo #(
      .Width(DataBits), .Depth(FifoBeats), .BlockRam(1'b1), .Protection(Protection)
  ) u_beats (
      .clk_i, .rst_i,
      .push_i, .data_i, .room_o(unused_data_room),
      .valid_o(data_valid), .data_o(wdata_o), .pop_i(sent_o), .alarm_o(alarms[2])
  );

  assign wvalid_o = length_valid && data_valid;
  assign wlast_o  = beat_q == beats_m1;
  assign sent_o   = wvalid_o && wready_i;

  if (Fusion != 0) begin : g_counted
    logic ends_store, unused_ends_room, unused_ends_valid;

    cnna_fifo #(.Width(1), .Depth(MostOpenBursts), .Protection(Protection)) u_ends_store (
        .clk_i, .rst_i,
        .push_i(request), .data_i(box_done_o && box_is_store_i), .room_o(unused_ends_room),
        .valid_o(unused_ends_valid), .data_o(ends_store), .pop_i(bvalid_i), .alarm_o(alarms[3])
    );
    always_ff @(posedge clk_i) begin
      if (bvalid_i && ends_store) completed_o <= completed_o + 1'b1;
      if (rst_i) completed_o <= '0;
    end
    cnna_hold_check #(.Width($bits(completed_o)), .Protection(Protection)) u_completed_check (
        .clk_i, .changes_i(rst_i || bvalid_i), .value_i(completed_o), .alarm_o(alarms[4])
    );
  end else begin : g_uncounted
    assign {completed_o, alarms[4:3]} = '0;

    logic unused_input;
    assign unused_input = box_is_store_i;
  end
endmodule
