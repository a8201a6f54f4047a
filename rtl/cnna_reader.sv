// Reads boxes over an AXI4 port into a stream of beats; `last_o` marks each box's last one,
// unless the box goes on in the next.
// A burst is requested only when the FIFO has room for it, so RREADY can be tied high and this
// port never holds up the interconnect. `halt_i` stops new bursts; `quiet_o` says none is open.
module cnna_reader
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int DataBits   = 128,
    parameter int BurstBeats = 16,
    parameter int FifoBeats  = 256,
    parameter int Protection = 0
) (
    input  logic                clk_i,
    input  logic                rst_i,
    output logic                alarm_o,
    input  logic                halt_i,
    output logic                quiet_o,
    input  logic                box_valid_i,
    input  box_t                box_i,
    input  logic                box_goes_on_i,
    output logic                box_done_o,
    output burst_t              ar_o,
    input  logic                arready_i,
    input  logic                rvalid_i,
    input  logic [DataBits-1:0] rdata_i,
    input  logic                rlast_i,
    output logic                valid_o,
    output logic [DataBits-1:0] data_o,
    output logic                last_o,
    input  logic                pop_i
);
  localparam int CreditBits = $clog2(FifoBeats) + 1;

  burst_t burst;
  logic request, may_open, any_open, ends_box, credit_q;
  logic [CreditBits-1:0] room_q;
  logic beat_valid_q, beat_last_q;
  logic [DataBits-1:0] beat_q;
  logic unused_ends_valid, unused_room;

  logic [3:0] alarms;
  assign alarm_o = alarms != '0;

  cnna_bursts #(.DataBits(DataBits), .BurstBeats(BurstBeats), .Protection(Protection)) u_bursts (
      .clk_i, .rst_i, .box_valid_i, .box_i, .box_done_o, .burst_o(burst), .take_i(request),
      .alarm_o(alarms[0])
  );

  assign request = burst.valid && !ar_o.valid && credit_q && may_open && !halt_i;

  always_ff @(posedge clk_i) begin
    if (request) ar_o <= burst;
    else if (arready_i) ar_o.valid <= 1'b0;
    room_q <= room_q + (request ? ~CreditBits'(burst.beats_m1) : '0) + CreditBits'(pop_i);
    // Withdrawn for the cycle in which `room_q` is out of date.
    credit_q <= room_q >= CreditBits'(BurstBeats) && !request;
    beat_valid_q <= rvalid_i;
    beat_last_q <= rvalid_i && rlast_i;
    if (rvalid_i) beat_q <= rdata_i;
    if (rst_i) begin
      ar_o.valid   <= 1'b0;
      room_q       <= CreditBits'(FifoBeats);
      beat_valid_q <= 1'b0;
      beat_last_q  <= 1'b0;
    end
  end

  cnna_fifo #(.Width(1), .Depth(MostOpenBursts), .Protection(Protection)) u_ends_box (
      .clk_i, .rst_i,
      .push_i(request), .data_i(box_done_o && !box_goes_on_i), .room_o(may_open),
      .valid_o(unused_ends_valid), .data_o(ends_box), .pop_i(beat_last_q), .alarm_o(alarms[1])
  );
  cnna_tokens #(.Most(MostOpenBursts)) u_open (
      .clk_i, .rst_i, .give_i(request), .take_i(beat_last_q), .any_o(any_open)
  );
  assign quiet_o = !any_open;

  cnna_fifo #(
      .Width(DataBits + 1), .Depth(FifoBeats), .BlockRam(FifoBeats > 64), .Protection(Protection)
  ) u_beats (
      .clk_i, .rst_i,
      .push_i(beat_valid_q), .data_i({beat_last_q && ends_box, beat_q}), .room_o(unused_room),
      .valid_o, .data_o({last_o, data_o}), .pop_i, .alarm_o(alarms[2])
  );

  cnna_delay_check #(.Width(DataBits), .Protection(Protection)) u_beat_check (
      .clk_i, .valid_i(rvalid_i), .data_i(rdata_i), .late_i(beat_q), .alarm_o(alarms[3])
  );
endmodule
