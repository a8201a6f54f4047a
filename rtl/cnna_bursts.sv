// Cuts a box into bursts, one every two cycles at best. A burst ends where its row ends or at a
// multiple of the longest burst's size, so none crosses 4 KiB. The box must hold still until its
// last burst is taken, which `box_done_o` marks.
module cnna_bursts
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int DataBits   = 128,
    parameter int BurstBeats = 16,
    parameter int Protection = 0
) (
    input  logic   clk_i,
    input  logic   rst_i,
    output logic   alarm_o,
    input  logic   box_valid_i,
    input  box_t   box_i,
    output logic   box_done_o,
    output burst_t burst_o,
    input  logic   take_i
);
  localparam int BeatShift = $clog2(DataBits / 8);
  localparam int BurstShift = $clog2(BurstBeats);

  typedef enum logic [1:0] {Idle, StartRow, Size, Offer} state_e;
  state_e state_q;

  logic [1:0] at_end;
  address_t row_address;
  logic [AddressBits-BeatShift-1:0] beat_q;
  logic [31:0] left_m1_q;
  logic [BurstShift-1:0] to_boundary_m1, beats_m1_q;
  logic fits, last_row_q, ends_row_q;

  logic [1:0] alarms;
  assign alarm_o = alarms != '0;

  cnna_nest #(.Levels(2)) u_rows (
      .clk_i,
      .load_i     (state_q == Idle && box_valid_i),
      .counts_m1_i({box_i.planes_m1, box_i.rows_m1}),
      .step_i     (state_q == StartRow),
      .at_end_o   (at_end)
  );
  cnna_stride #(.Levels(2), .Width(AddressBits), .Protection(Protection)) u_row_address (
      .clk_i,
      .load_i   (state_q == Idle && box_valid_i),
      .start_i  (box_i.address),
      .strides_i({address_t'(box_i.plane_stride), address_t'(box_i.row_stride)}),
      .step_i   (state_q == StartRow),
      .at_end_i (at_end),
      .value_o  (row_address),
      .alarm_o  (alarms[0])
  );

  assign to_boundary_m1 = ~beat_q[BurstShift-1:0];
  assign fits = left_m1_q[31:BurstShift] == '0 && left_m1_q[BurstShift-1:0] <= to_boundary_m1;

  always_ff @(posedge clk_i) begin
    unique case (state_q)
      Idle: if (box_valid_i) state_q <= StartRow;
      StartRow: begin
        beat_q     <= row_address[AddressBits-1:BeatShift];
        left_m1_q  <= box_i.beats_m1;
        last_row_q <= &at_end;
        state_q    <= Size;
      end
      Size: begin
        beats_m1_q <= fits ? left_m1_q[BurstShift-1:0] : to_boundary_m1;
        ends_row_q <= fits;
        state_q    <= Offer;
      end
      Offer:
      if (take_i) begin
        beat_q    <= {beat_q[$high(beat_q):BurstShift] + 1'b1, BurstShift'(0)};
        left_m1_q <= left_m1_q + ~32'(beats_m1_q);
        state_q   <= !ends_row_q ? Size : last_row_q ? Idle : StartRow;
      end
    endcase
    if (rst_i) state_q <= Idle;
  end

  assign burst_o = '{
      valid: state_q == Offer, address: {beat_q, BeatShift'(0)}, beats_m1: 8'(beats_m1_q)
  };
  assign box_done_o = take_i && ends_row_q && last_row_q;

  cnna_hold_check #(.Width($bits(beat_q) + 32), .Protection(Protection)) u_row_check (
      .clk_i, .changes_i(state_q == StartRow || take_i), .value_i({beat_q, left_m1_q}),
      .alarm_o(alarms[1])
  );

  logic unused_alignment;
  assign unused_alignment = ^row_address[BeatShift-1:0];
endmodule
