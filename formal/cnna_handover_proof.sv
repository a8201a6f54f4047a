// The hand-over between the two clocks of a pumped cnna_array loses and repeats nothing. Both
// pixels of every bus cycle come out once and in their places, array_cycles() later, each as its
// dot product with the weights of the latest swap. Writes and swaps come as early or as late as
// cnna_compute lets them.
//
// A step of the proof is a tick of the fast clock. The bus clock rises after every other one.
module cnna_handover_proof
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int LiveBits = 2,  // the lowest of each word; all bits cross alike
    parameter int InLanes  = 4,
    parameter int Pairing  = 0,
    parameter int Taps     = 1,
    localparam int Pixels = 2
) (
    input logic                                         clk_i,
    input logic                                         fast_clk_i,
    input logic                                         may_write_i,
    input logic                                         may_take_i,
    input logic [LiveBits-1:0]                          weight_i,
    input logic [Pixels-1:0][InLanes-1:0][LiveBits-1:0] values_i
);
  localparam int WordBits = 4;
  localparam int Rows = chain_rows(InLanes, 1, Pairing);
  localparam int SumBits = 2 * WordBits + $clog2(InLanes) + 1;
  localparam int ArrayCycles = array_cycles(Rows, 1, Pairing, Pixels);
  // From the sequencer's take and the loader's write to the array, as in cnna_compute.
  localparam int ToSwapCycles = 5;
  localparam int ToWriteCycles = 3 + write_cycles(Rows, Pairing, Pixels);
  localparam int WarmCycles = 6;
  localparam int PastTicks = 2 * (ToSwapCycles + ArrayCycles);

  typedef logic [InLanes-1:0][LiveBits-1:0] word_t;
  typedef struct packed {
    logic                known;  // since power-up
    logic [LiveBits-1:0] value;
  } weight_t;
  typedef struct packed {
    logic                  take;
    logic [InLanes-1:0]    write_row;
    logic [LiveBits-1:0]   weight;
    weight_t [InLanes-1:0] shadow;
    weight_t [InLanes-1:0] active;
    word_t [Pixels-1:0]    values;
  } cycle_t;

  logic second_half_q = 1'b0;
  always_ff @(posedge fast_clk_i) second_half_q <= !second_half_q;
  given_clocks : assume final (fast_clk_i && clk_i == second_half_q);

  // The sequencer and the loader. past[n] is what they did n bus cycles ago.
  cycle_t [PastTicks/2:0] past = '0;
  cycle_t next;
  logic [WarmCycles-1:0] warm_q = '0;
  logic [InLanes:0] row_q = 1;  // one-hot; past the last row, the block is loaded
  logic [MinBlockCycles-2:0] recent_takes;

  always_comb begin
    for (int k = 0; k < MinBlockCycles - 1; k++) recent_takes[k] = past[k].take;
    next = past[0];
    next.take = may_take_i && row_q[InLanes] && recent_takes == '0;
    next.write_row = may_write_i && &warm_q ? row_q[InLanes-1:0] : '0;
    next.weight = weight_i;
    next.values = values_i;
    for (int l = 0; l < InLanes; l++) if (next.write_row[l]) next.shadow[l] = {1'b1, weight_i};
    if (next.take) next.active = past[0].shadow;
  end

  always_ff @(posedge clk_i) begin
    past   <= {past[PastTicks/2-1:0], next};
    warm_q <= {warm_q[WarmCycles-2:0], 1'b1};
    if (next.take) row_q <= 1;
    if (next.write_row != '0) row_q <= row_q << 1;
  end

  logic [0:0][WordBits-1:0] weights[1];
  logic [InLanes-1:0][WordBits-1:0] values[Pixels], zeros[Pixels];
  logic [SumBits-1:0] sums[Pixels];

  assign weights[0] = WordBits'(past[ToWriteCycles].weight);
  for (genvar k = 0; k < Pixels * InLanes; k++) begin : g_value
    assign values[k/InLanes][k%InLanes] =
        WordBits'(past[ToSwapCycles].values[k/InLanes][k%InLanes]);
  end
  assign zeros = '{default: '0};

  cnna_array #(
      .WordBits(WordBits), .SumBits(SumBits), .InLanes(InLanes), .OutLanes(1), .StripLanes(1),
      .Pairing(Pairing), .Pixels(Pixels), .Taps(Taps)
  ) u_array (
      .clk_i, .fast_clk_i, .rst_i(!warm_q[0]),
      .write_row_i(past[ToWriteCycles].write_row), .write_strips_i(1'b1), .weights_i(weights),
      .swap_i(past[ToSwapCycles].take), .sums_o(sums),
      .values_i(Taps > 1 ? zeros : values), .tapped_i(Taps > 1 ? values : zeros)
  );

  cycle_t due;
  assign due = past[ToSwapCycles+ArrayCycles];

  // A pair also adds the product of its two weights, which the compiler takes off the bias.
  function automatic logic [SumBits-1:0] dot(word_t x);
    logic [SumBits-1:0] sum = '0;
    for (int l = 0; l < InLanes; l++) begin
      sum += x[l] * due.active[l].value;
      if (Pairing != 0 && l % 2 == 1) sum += due.active[l-1].value * due.active[l].value;
    end
    return sum;
  endfunction

  if (Taps == 1) begin : g_sums
    first_pixel : assert final (!due.active[0].known || sums[0] == dot(due.values[0]));
    second_pixel : assert final (!due.active[0].known || sums[1] == dot(due.values[1]));
  end else begin : g_taps
    // Taps have a way of their own to the fast clock. Tap t is t ticks ahead of its row.
    for (genvar k = 0; k < InLanes * Taps; k++) begin : g_tap
      localparam int Lane = k / Taps, Tap = k % Taps, Row = 2 * Tap >> Pairing;
      localparam int Ticks =
          2 * ToSwapCycles + FeedTicks + lead_ticks(Rows, Pairing, Pixels) + Row + Pairing - Tap;
      logic [LiveBits-1:0] value;

      assign value = second_half_q ? past[Ticks/2].values[(Ticks+1)%2][Lane]
                                   : past[(Ticks+1)/2].values[Ticks%2][Lane];
      in_order : assert final (
          !due.active[0].known || u_array.g_lane[Lane].g_taps.g_tap[Tap].tap == WordBits'(value));
    end
  end
  swaps_again : cover final (due.active[0].known && past[ToSwapCycles].take && sums[0] != sums[1]);

  // For the induction: the model keeps its own rules, and each cell has its weights, a fixed number
  // of ticks late.
  one_row : assert final ($countones(row_q) == 1);
  warms_up : assert final ((warm_q & warm_q + 1'b1) == '0 && (&warm_q || row_q == 1));

  for (genvar l = 0; l < InLanes; l++) begin : g_lane
    localparam int Row = l >> Pairing;
    localparam int SwapTicks =
        2 * ToSwapCycles + FeedTicks + lead_ticks(Rows, Pairing, Pixels) + Row + Pairing + 1;
    logic [WordBits-1:0] shadow, active;
    weight_t written, swapped;

    `define CELL u_array.g_column[0].g_row[Row]
    if (Pairing == 0) begin : g_single
      assign {shadow, active} = {`CELL.g_single.u_mac.shadow_q, `CELL.g_single.u_mac.weight_q};
    end else if (l % 2 == 0) begin : g_first
      assign {shadow, active} = {`CELL.g_pair.u_pair.shadow0_q, `CELL.g_pair.u_pair.w0_q};
    end else begin : g_second
      assign {shadow, active} = {`CELL.g_pair.u_pair.shadow1_q, `CELL.g_pair.u_pair.w1_q};
    end

    assign written = past[ToWriteCycles+2].shadow[l];
    assign swapped = second_half_q ? past[SwapTicks/2].active[l] : past[(SwapTicks+1)/2].active[l];

    known_in_order : assert final (
        past[0].shadow[l].known || (row_q >> l + 1 == '0 && !past[0].active[0].known));
    known_together : assert final (past[0].active[l].known == past[0].active[0].known);
    known_when_warm : assert final (&warm_q || !past[0].shadow[l].known);
    shadow_follows : assert final (
        second_half_q || !written.known || shadow == WordBits'(written.value));
    active_follows : assert final (!swapped.known || active == WordBits'(swapped.value));
    if (Pairing != 0) begin : g_surplus
      `define SURPLUS u_array.g_column[1].g_row[Row].g_pair.u_pair
      has_zeros : assert final (!swapped.known || {`SURPLUS.w0_q, `SURPLUS.w1_q} == '0);
    end
  end
endmodule
