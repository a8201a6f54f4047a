// One lane of the drain: Rescale.apply of cnna/graph/fixed.py, a value a cycle, in three DSP
// slices. Counting from the cycle of the channel and the residual, the sum comes in cycle 1, the
// limits in cycle 9, and the result stands in cycle 10.
module cnna_rescale
  import cnna_pkg::*;
#(
    parameter int WordBits   = 16,
    parameter int SumBits    = 48,
    parameter int ResultBits = LimitBits,
    parameter int Protection = 0
) (
    input  logic                         clk_i,
    output logic                         alarm_o,
    input  channel_t                     channel_i,
    input  logic signed [  WordBits-1:0] residual_i,
    input  logic signed [   SumBits-1:0] sum_i,
    input  logic signed [ResultBits-1:0] low_i,
    input  logic signed [ResultBits-1:0] high_i,
    output logic signed [ResultBits-1:0] result_o
);
  localparam int GainBits = $bits(channel_i.multiplier);
  localparam int LowBits = 24;  // with a sign, the wide port of a DSP48E1
  localparam int HighBits = SumBits - LowBits;
  // The result, a bit to round with, one to tell overflow, and the fine shift's seven.
  localparam int CoarseBits = ResultBits + 9;

  logic signed [WordBits+$bits(channel_i.residual_multiplier)-1:0] weighted_q;
  logic signed [SumBits-1:0] bias_q, offset_q, sum_q, total_q;
  logic signed [GainBits-1:0] multiplier, negative_multiplier, gain_q;
  logic signed [LowBits:0] total_low_q;
  logic signed [HighBits-1:0] total_high_q;
  logic signed [LowBits+GainBits:0] product_low_q;
  logic signed [HighBits+GainBits-1:0] product_high_q;
  logic signed [63:0] doubled_q;  // the product, with a place below it for the rounding bit
  logic signed [CoarseBits-1:0] coarse_q, fine_q, rounded_q;
  logic signed [ZeroPointBits-1:0] zero_point;
  logic [5:0] shift;
  logic [2:0] fine_shift_q, beyond_q, negative_q;

  cnna_delay #(.Width(2 * GainBits), .Cycles(3)) u_gains (
      .clk_i,
      .data_i({channel_i.multiplier, channel_i.negative_multiplier}),
      .data_o({multiplier, negative_multiplier})
  );
  cnna_delay #(.Width(6), .Cycles(6)) u_shift (.clk_i, .data_i(channel_i.shift), .data_o(shift));
  cnna_delay #(.Width(ZeroPointBits), .Cycles(8)) u_zero_point (
      .clk_i, .data_i(channel_i.zero_point), .data_o(zero_point)
  );

  logic [63:0] magnitude, above_coarse;
  logic too_low, too_high;

  assign magnitude = doubled_q[63] ? ~doubled_q : doubled_q;
  assign above_coarse = {64{1'b1}} << CoarseBits - 1 << {shift[5:3], 3'd0};
  assign too_low = beyond_q[2] ? negative_q[2] : rounded_q < CoarseBits'(low_i);
  assign too_high = beyond_q[2] ? !negative_q[2] : rounded_q > CoarseBits'(high_i);

  always_ff @(posedge clk_i) begin
    // Cycle 0
    weighted_q     <= channel_i.residual_multiplier * residual_i;
    bias_q         <= SumBits'(channel_i.bias);
    // 1
    offset_q       <= bias_q + SumBits'(weighted_q);
    sum_q          <= sum_i;
    // 2
    total_q        <= sum_q + offset_q;
    // 3
    gain_q         <= total_q[SumBits-1] ? negative_multiplier : multiplier;
    total_low_q    <= {1'b0, total_q[LowBits-1:0]};
    total_high_q   <= total_q[SumBits-1:LowBits];
    // 4
    product_low_q  <= total_low_q * gain_q;
    product_high_q <= total_high_q * gain_q;
    // 5
    doubled_q      <= (64'(product_high_q) <<< LowBits) + 64'(product_low_q) <<< 1;
    // 6
    coarse_q       <= CoarseBits'(doubled_q >>> {shift[5:3], 3'd0});
    beyond_q       <= {beyond_q[1:0], (magnitude & above_coarse) != '0};
    negative_q     <= {negative_q[1:0], doubled_q[63]};
    fine_shift_q   <= shift[2:0];
    // 7
    fine_q         <= coarse_q >>> fine_shift_q;
    // 8
    rounded_q      <= (fine_q >>> 1) + CoarseBits'(zero_point) + $signed(CoarseBits'(fine_q[0]));
    // 9
    result_o       <= too_low ? low_i : too_high ? high_i : ResultBits'(rounded_q);
  end

  // A lane without a gate is so small that it cannot afford the checks of single stages.
  localparam int StageProtection = ResultBits > LimitBits ? Protection : 0;
  logic [5:0] alarms;
  assign alarm_o = alarms != '0;

  cnna_delay_check #(.Width(2 * GainBits), .Cycles(3), .Protection(Protection)) u_gains_check (
      .clk_i, .valid_i(1'b1), .data_i({channel_i.multiplier, channel_i.negative_multiplier}),
      .late_i({multiplier, negative_multiplier}), .alarm_o(alarms[0])
  );
  cnna_delay_check #(.Width(6), .Cycles(6), .Protection(Protection)) u_shift_check (
      .clk_i, .valid_i(1'b1), .data_i(channel_i.shift), .late_i(shift), .alarm_o(alarms[1])
  );
  cnna_delay_check #(
      .Width(ZeroPointBits), .Cycles(8), .Protection(Protection)
  ) u_zero_point_check (
      .clk_i, .valid_i(1'b1), .data_i(channel_i.zero_point), .late_i(zero_point),
      .alarm_o(alarms[2])
  );
  cnna_delay_check #(.Width(2 * SumBits), .Protection(StageProtection)) u_terms_check (
      .clk_i, .valid_i(1'b1), .data_i({SumBits'(channel_i.bias), sum_i}), .late_i({bias_q, sum_q}),
      .alarm_o(alarms[3])
  );
  cnna_delay_check #(.Width(2 * CoarseBits), .Protection(StageProtection)) u_shifts_check (
      .clk_i, .valid_i(1'b1),
      .data_i({CoarseBits'(doubled_q >>> {shift[5:3], 3'd0}), coarse_q >>> fine_shift_q}),
      .late_i({coarse_q, fine_q}), .alarm_o(alarms[4])
  );
  cnna_product_check #(
      .LeftBits(SumBits), .RightBits(GainBits), .ProductBits(SumBits + GainBits), .Cycles(3),
      .Protection(Protection)
  ) u_product_check (
      .clk_i, .left_i(total_q), .right_i(total_q[SumBits-1] ? negative_multiplier : multiplier),
      .product_i((SumBits + GainBits)'(doubled_q >>> 1)), .alarm_o(alarms[5])
  );

  // A total is proven to fit, so bits above it cannot matter. The other fields are cnna_gate's.
  logic unused_upper_bits;
  assign unused_upper_bits =
      ^{channel_i.bias, channel_i.exponent, channel_i.centres_residual, weighted_q};
endmodule
