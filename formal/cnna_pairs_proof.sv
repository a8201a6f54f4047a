// A paired column of cnna_array gives the dot product of a pixel and its weights, plus the products
// of each pair of weights, which the compiler takes off the bias. Any weights are loaded once, and
// any pixels follow.
//
// The proof takes the three steps of cnna_rescale_proof: the cells multiply their sums; by
// Winograd's identity, that is the formula; and the formula fits the cascade's width.
module cnna_pairs_proof
  import cnna_types_pkg::*;
#(
    parameter int WordBits = 8,
    parameter int SumBits  = 32,
    parameter int InLanes  = 4
) (
    input logic                             clk_i,
    input logic [InLanes-1:0][WordBits-1:0] values_i
);
  localparam int Rows = InLanes / 2;
  localparam int Cycles = array_cycles(Rows, 1, 1, 1);
  localparam int SwapCycle = 2 * InLanes;  // by then, the swaps of power-up have left the array

  logic [InLanes-1:0][WordBits-1:0] weights_q, values[1], no_taps[1], pixel;
  logic [SwapCycle+Cycles:0] cycle_q = 1;  // one-hot
  logic [InLanes-1:0] row;
  logic [0:0][WordBits-1:0] weight[1];
  logic [SumBits-1:0] sums[1];
  logic due;

  always_ff @(posedge clk_i) {weights_q, cycle_q} <= {weights_q, cycle_q << 1};

  assign row = cycle_q[SwapCycle-2-:InLanes];
  assign due = cycle_q[SwapCycle+Cycles];
  assign {values[0], no_taps[0]} = {values_i, $bits(values_i)'(0)};
  always_comb begin
    weight[0] = '0;
    for (int l = 0; l < InLanes; l++) if (row[l]) weight[0] = weights_q[l];
  end

  cnna_array #(
      .WordBits(WordBits), .SumBits(SumBits), .InLanes(InLanes), .OutLanes(1), .StripLanes(1),
      .Pairing(1)
  ) u_array (
      .clk_i, .fast_clk_i(1'b0), .rst_i(1'b0), .write_row_i(row), .write_strips_i(1'b1),
      .weights_i(weight), .swap_i(cycle_q[SwapCycle]), .values_i(values), .tapped_i(no_taps),
      .sums_o(sums)
  );
  cnna_delay #(.Width($bits(pixel)), .Cycles(Cycles)) u_pixel (
      .clk_i, .data_i(values_i), .data_o(pixel)
  );

  // Column 1 is the one whose weights are zero.
  for (genvar r = 0; r < Rows; r++) begin : g_row
    logic signed [63:0] x0, x1, w0, w1, formula;

    assign {x0, x1} = {64'($signed(pixel[2*r])), 64'($signed(pixel[2*r+1]))};
    assign {w0, w1} = {64'($signed(weights_q[2*r])), 64'($signed(weights_q[2*r+1]))};
    if (r == 0) assign formula = x0 * w0 + x1 * w1 + w0 * w1;
    else assign formula = g_row[r-1].formula + (x0 * w0 + x1 * w1 + w0 * w1);

    for (genvar j = 0; j < 2; j++) begin : g_column
      `define CELL u_array.g_column[j].g_row[r].g_pair.u_pair
      logic signed [WordBits:0] its_left, its_right;
      logic signed [63:0] left, right, cascade;

      cnna_delay #(.Width(2 * WordBits + 2), .Cycles(Cycles - 3 - r)) u_factors (
          .clk_i, .data_i({`CELL.left_q, `CELL.right_q}), .data_o({its_left, its_right})
      );
      assign {left, right} = {64'(its_left), 64'(its_right)};
      if (r == 0) assign cascade = left * right;
      else assign cascade = g_row[r-1].g_column[j].cascade + left * right;

      cells_add_left : assert final (!due || left == (j == 0 ? x0 + w1 : x0));
      cells_add_right : assert final (!due || right == (j == 0 ? x1 + w0 : x1));
    end
  end

  localparam int ChainBits = u_array.ChainBits;
  logic signed [63:0] formula, difference, sum;

  assign formula = g_row[Rows-1].formula;
  assign difference = g_row[Rows-1].g_column[0].cascade - g_row[Rows-1].g_column[1].cascade;
  assign sum = $signed(sums[0]);

  cells_multiply : assert final (!due || sum == 64'($signed(difference[ChainBits-1:0])));
  cells_are_used : cover final (due && sum < -1);

  algebra_gives_the_formula : assert final (!due || difference == formula);
  algebra_is_possible : cover final (due && formula != 0);

  result_is_the_formula : assert final (!due || sum == formula);
  result_is_possible : cover final (due && sum > 1);
endmodule
