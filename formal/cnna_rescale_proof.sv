// cnna_rescale gives what Rescale.apply of cnna/graph/fixed.py defines. The unit has no state but
// its pipeline, so one pass from any contents of that pipeline stands for all.
//
// No solver compares two different multipliers of this size gate by gate. So the proof takes three
// steps: the unit multiplies the two parts of the total; by algebra, that is the whole product; and
// the unit rounds and clamps that product.
module cnna_rescale_proof
  import cnna_pkg::*;
#(
    parameter int WordBits   = 8,
    parameter int SumBits    = 32,
    parameter int ResultBits = LimitBits
) (
    input logic                         clk_i,
    input channel_t                     channel_i,
    input logic signed [  WordBits-1:0] residual_i,
    input logic signed [   SumBits-1:0] sum_i,
    input logic signed [ResultBits-1:0] low_i,
    input logic signed [ResultBits-1:0] high_i
);
  localparam int Cycles = 10;
  localparam longint UpperWeight = 1 << 24;
  localparam int MostShift = 62;

  // `name` is `signal`, as it stood in the given cycle of the pass whose result stands now.
  `define AS_IN(name, signal, cycle) \
    var type(signal) name; \
    cnna_delay #(.Width($bits(signal)), .Cycles(Cycles - cycle)) u_``name ( \
        .clk_i, .data_i(signal), .data_o(name) \
    );

  logic signed [ResultBits-1:0] result;

  cnna_rescale #(.WordBits(WordBits), .SumBits(SumBits), .ResultBits(ResultBits)) u_rescale (
      .clk_i, .channel_i, .residual_i, .sum_i, .low_i, .high_i, .result_o(result)
  );

  `AS_IN(channel, channel_i, 0)
  `AS_IN(residual, residual_i, 0)
  `AS_IN(sum, sum_i, 1)
  `AS_IN(low, low_i, 9)
  `AS_IN(high, high_i, 9)
  `AS_IN(its_gain, u_rescale.gain_q, 4)
  `AS_IN(its_lower, u_rescale.total_low_q, 4)
  `AS_IN(its_upper, u_rescale.total_high_q, 4)
  `AS_IN(its_doubled, u_rescale.doubled_q, 6)

  // A network is refused unless its totals fit a sum, so twice a product fits 64 bits.
  logic signed [SumBits-1:0] narrow_total;
  logic signed [63:0] total, gain, lower, upper, factor, doubled;

  assign narrow_total = sum + (channel.bias + channel.residual_multiplier * residual);
  assign total = narrow_total;
  assign gain = total >= 0 ? channel.multiplier : channel.negative_multiplier;
  assign {lower, upper, factor} = {64'(its_lower), 64'(its_upper), 64'(its_gain)};
  assign doubled = its_doubled;

  parts_add_up : assert final (total == upper * UpperWeight + lower);
  parts_have_the_gain : assert final (gain == factor);
  parts_are_multiplied : assert final (
      doubled == 2 * (upper * factor * UpperWeight + lower * factor));
  parts_are_both_used : cover final (upper < -1 && lower > 1 && factor != 0);

  algebra_gives_the_product : assert final (doubled == 2 * total * gain);
  algebra_is_possible : cover final (doubled != 0);

  logic signed [63:0] half, rounded, expected;

  assign half = 64'd1 << channel.shift >> 1;
  assign rounded = ((doubled >>> 1) + half >>> channel.shift) + channel.zero_point;
  assign expected = rounded < low ? low : rounded > high ? high : rounded;

  // The algebra has shown that the word is even.
  result_is_the_formula : assert final (
      doubled[0] || channel.shift > MostShift || low > high || result == expected);
  result_is_a_tie : cover final (
      result > low && result < high && channel.shift == 3 && doubled[3:0] == 8);
endmodule
