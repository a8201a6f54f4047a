// Two slots of accumulators: the array sums into one while the drain reads the other.
// A pixel comes four cycles ahead of its sums, and its total is stored five cycles after it
// comes, which is why blocks last MinBlockCycles. The drain's totals follow its index by two.
// The pixels of one cycle lie side by side in one word of the RAM.
module cnna_accumulators
  import cnna_types_pkg::*;
#(
    parameter int WordBits   = 16,
    parameter int SumBits    = 48,
    parameter int InLanes    = 16,
    parameter int OutLanes   = 16,
    parameter int Pixels     = 1,
    parameter int SlotPixels = 512,
    parameter int Protection = 0,
    localparam int DrainBits = $clog2(SlotPixels)
) (
    input  logic                 clk_i,
    input  logic                 rst_i,
    output logic                 alarm_o,
    input  pixel_t               pixel_i,
    input  logic [  SumBits-1:0] sums_i[Pixels*OutLanes],
    output logic                 finished_o,
    input  logic                 drain_i,
    input  logic                 drain_slot_i,
    input  logic [DrainBits-1:0] drain_index_i,
    output logic [  SumBits-1:0] totals_o[OutLanes]
);
  localparam int Depth = (SlotPixels + Pixels - 1) / Pixels;
  localparam int IndexBits = $clog2(Depth);
  localparam int Lanes = Pixels * OutLanes;

  typedef struct packed {
    logic valid;
    logic clear;
    logic maximum;
    logic finishes_slot;
    logic slot;
    logic [IndexBits-1:0] index;
  } access_t;

  // One for each stage: address the RAM, wait, pick the slot, add, write.
  access_t read_q, wait_q, pick_q, add_q, write_q;
  logic [IndexBits-1:0] index, group_q;
  logic slot_q;
  logic [1:0] drain_slot_q, drain_odd_q;

  always_comb begin
    index = read_q.index + 1'b1;
    if (pixel_i.starts_block && !pixel_i.starts_group) index = group_q;
    if (pixel_i.starts_instruction) index = '0;
  end

  always_ff @(posedge clk_i) begin
    read_q.valid <= pixel_i.valid;
    if (pixel_i.valid) begin
      read_q.clear         <= pixel_i.clear;
      read_q.maximum       <= pixel_i.maximum && !pixel_i.clear;
      read_q.finishes_slot <= pixel_i.finishes_slot;
      read_q.slot          <= slot_q;
      read_q.index         <= index;
      if (pixel_i.starts_group) group_q <= index;
      if (pixel_i.finishes_slot) slot_q <= !slot_q;
    end
    {wait_q, pick_q, add_q, write_q} <= {read_q, wait_q, pick_q, add_q};
    drain_slot_q <= {drain_slot_q[0], drain_slot_i};
    drain_odd_q  <= {drain_odd_q[0], drain_index_i[0]};
    if (rst_i) slot_q <= 1'b0;
  end
  assign finished_o = write_q.valid && write_q.finishes_slot;

  logic [Lanes-1:0][SumBits-1:0] stored[2], new_totals;

  logic [2:0] alarms;
  assign alarm_o = alarms != '0;

  for (genvar s = 0; s < 2; s++) begin : g_slot
    logic summing;
    assign summing = read_q.valid && read_q.slot == 1'(s);
    cnna_ram #(.Width(Lanes * SumBits), .Depth(Depth), .Protection(Protection)) u_ram (
        .clk_i,
        .write_i      (write_q.valid && write_q.slot == 1'(s)),
        .write_index_i(write_q.index),
        .write_data_i (new_totals),
        .read_i       (summing || (drain_i && drain_slot_i == 1'(s))),
        .check_i      (summing ? !read_q.clear : drain_i && drain_slot_i == 1'(s)),
        .read_index_i (summing ? read_q.index : drain_index_i[DrainBits-1-:IndexBits]),
        .read_data_o  (stored[s]),
        .alarm_o(alarms[s])
    );
  end

  for (genvar j = 0; j < Lanes; j++) begin : g_lane
    logic [SumBits-1:0] old_q, new_q;

    always_ff @(posedge clk_i) begin
      new_q <= old_q + sums_i[j];
      // Maxima are lane-wise, and of single words.
      if (j % OutLanes < InLanes && add_q.maximum) begin
        new_q <= $signed(sums_i[j][WordBits-1:0]) > $signed(old_q[WordBits-1:0]) ? sums_i[j] : old_q;
      end
      old_q <= pick_q.clear ? '0 : pick_q.slot ? stored[1][j] : stored[0][j];
    end

    assign new_totals[j] = new_q;
  end

  for (genvar j = 0; j < OutLanes; j++) begin : g_total
    logic [SumBits-1:0] even, odd;
    assign even = drain_slot_q[1] ? stored[1][j] : stored[0][j];
    assign odd = drain_slot_q[1] ? stored[1][Lanes-OutLanes+j] : stored[0][Lanes-OutLanes+j];
    assign totals_o[j] = drain_odd_q[1] ? odd : even;
  end

  cnna_delay_check #(.Width($bits(access_t)), .Cycles(4), .Protection(Protection)) u_stages_check (
      .clk_i, .valid_i(1'b1), .data_i(read_q), .late_i(write_q), .alarm_o(alarms[2])
  );

  logic unused_stages;
  assign unused_stages = write_q.clear ^ write_q.maximum;
endmodule
