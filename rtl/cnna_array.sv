// The weight-stationary array: each pixel's word times the weights, array_cycles() later. Each
// column is a cascade of DSP slices, so a row sees its value, and the swap, a tick after the row
// above. A tick is a cycle of the DSPs' clock. The first write of the next block may come
// write_cycles() - 1 cycles after a swap.
//
// With two pixels a cycle (pumping), the DSPs run on `fast_clk_i`, which has twice the rate of
// `clk_i` and rises whenever that does. Only cnna_feed, the cells and cnna_capture use it.
//
// With Pairing, a cell is a cnna_pair, which serves two rows. One more column, whose weights are
// zero, makes the x0*x1 that all the others have too much.
//
// With two products a DSP, one multiplier serves two neighbouring output lanes: its weight is
// upper * 2**PackedOffset + lower. Weights are never -128, so the lower lane's sum over
// PackedChainRows rows stays inside the offset. Taller arrays add up several such cascades.
//
// In a block of several taps, `values_i` is zero and the pixels come on `tapped_i`, which is zero
// at all other times. Each lane then goes to cells of its own column only. Tap t is in row 2t, or
// in the row after if the lane is the upper of two that share a multiplier. It sees the lane t
// ticks sooner than its row would, so the cascade is an FIR. The block before is then still in
// those rows, and its last sums are spoiled unless Taps - 1 ticks lie between the two.
module cnna_array
  import cnna_types_pkg::*;
#(
    parameter int WordBits       = 16,
    parameter int SumBits        = 48,
    parameter int InLanes        = 16,
    parameter int OutLanes       = 16,
    parameter int StripLanes     = 8,
    parameter int ProductsPerDsp = 1,
    parameter int Pairing        = 0,
    parameter int Pixels         = 1,
    parameter int Taps           = 1,
    localparam int Strips = OutLanes / StripLanes,
    localparam int Buses = weight_buses(WordBits, Strips)
) (
    input  logic                                clk_i,
    input  logic                                fast_clk_i,
    input  logic                                rst_i,
    input  logic [InLanes-1:0]                  write_row_i,
    input  logic [Strips-1:0]                   write_strips_i,
    input  logic [StripLanes-1:0][WordBits-1:0] weights_i[Buses],  // for strip s, s % Buses
    input  logic                                swap_i,
    input  logic [InLanes-1:0][WordBits-1:0]    values_i[Pixels],
    input  logic [InLanes-1:0][WordBits-1:0]    tapped_i[Pixels],
    output logic [SumBits-1:0]                  sums_o[Pixels*OutLanes]
);
  localparam bit Packed = ProductsPerDsp == 2;
  localparam bit Paired = Pairing != 0;
  localparam bit Pumped = Pixels == 2;
  localparam int StripColumns = StripLanes / ProductsPerDsp;
  localparam int Columns = OutLanes / ProductsPerDsp;
  localparam int CellLanes = 1 + Pairing;
  localparam int Rows = InLanes / CellLanes;
  localparam int ChainRows = chain_rows(InLanes, ProductsPerDsp, Pairing);
  localparam int Chains = Rows / ChainRows;
  localparam int Lead = lead_ticks(ChainRows, Pairing, Pixels);
  localparam int WeightBits = Packed ? PackedOffset + WordBits : WordBits;
  localparam int ResultBits = result_bits(WordBits, InLanes, Pairing);
  localparam int ChainBits = Packed ? 2 * PackedOffset : Paired || Pumped ? ResultBits : SumBits;
  // No register drives more than 32 loads in a fast cycle, so rows and columns get copies.
  localparam int SegmentColumns = Pumped ? 8 : Columns;
  localparam int Segments = (Columns + SegmentColumns - 1) / SegmentColumns;
  localparam int SegmentLanes = Pumped && InLanes > 32 ? 32 : InLanes;
  // A cell's shadow weight may or may not be put inside its DSP. Outside, each bit is a load.
  localparam int WriteColumns = Pumped ? common_beat(StripColumns, 32 / WeightBits) : StripColumns;
  localparam int Writes = Columns / WriteColumns;

  logic dsp_clk;
  assign dsp_clk = Pumped ? fast_clk_i : clk_i;

  // The fast clock learns its phase from a register that turns over in every bus cycle.
  logic turn_q, seen_q;
  always_ff @(posedge clk_i) turn_q <= !rst_i && !turn_q;
  always_ff @(posedge dsp_clk) seen_q <= turn_q;

  for (genvar k = 0; k < StripColumns; k++) begin : g_weight
    logic [WeightBits-1:0] weight[Buses];
    for (genvar b = 0; b < Buses; b++) begin : g_bus
      if (Packed) begin : g_packed
        assign weight[b] =
            {weights_i[b][2*k+1], PackedOffset'(0)} + WeightBits'($signed(weights_i[b][2*k]));
      end else begin : g_single
        assign weight[b] = weights_i[b][k];
      end
    end

    logic [WeightBits-1:0] copies[Strips*InLanes/SegmentLanes];
    if (Pumped) begin : g_copied
      for (genvar c = 0; c < Strips * InLanes / SegmentLanes; c++) begin : g_copy
        cnna_kept_register #(.Width(WeightBits)) u_copy (
            .clk_i, .data_i(weight[c%Strips%Buses]), .data_o(copies[c])
        );
      end
    end else begin : g_shared
      logic [WeightBits-1:0] weight_q[Buses];
      always_ff @(posedge clk_i) weight_q <= weight;
      for (genvar s = 0; s < Strips; s++) begin : g_strip
        assign copies[s] = weight_q[s%Buses];
      end
    end
  end

  logic [Writes-1:0] write_columns;
  for (genvar w = 0; w < Writes; w++) begin : g_write_column
    assign write_columns[w] = write_strips_i[w*WriteColumns/StripColumns];
  end

  for (genvar i = 0; i < InLanes; i++) begin : g_lane
    // A pair takes its swap, its first value and its second in three ticks.
    localparam int SwapSkew = Lead + i / CellLanes % ChainRows;
    localparam int Skew = SwapSkew + (Paired ? 1 + i % 2 : 0);

    logic odd_q;
    if (i == 0) begin : g_first
      always_ff @(posedge dsp_clk) odd_q <= turn_q != seen_q;
    end else begin : g_later
      always_ff @(posedge dsp_clk) odd_q <= g_lane[i-1].odd_q;
    end

    logic [Writes-1:0] writes;
    cnna_kept_register #(.Width(Writes)) u_writes (
        .clk_i, .data_i(write_row_i[i] ? write_columns : '0), .data_o(writes)
    );

    logic [WordBits-1:0] values[Pixels], value[Segments];
    for (genvar p = 0; p < Pixels; p++) begin : g_pixel
      assign values[p] = values_i[p][i];
    end
    cnna_feed #(
        .Width(WordBits), .Pixels(Pixels), .Segments(Segments), .Skew(Skew), .OddLate(i)
    ) u_value (
        .clk_i, .dsp_clk_i(dsp_clk), .odd_i(odd_q), .data_i(values), .data_o(value)
    );

    if (Taps > 1) begin : g_taps
      localparam int TapSkew = Lead + (Packed ? i % 2 : Pairing);  // that of tap 0's row
      logic [WordBits-1:0] pixels[Pixels], fed[1];
      logic odd;

      for (genvar p = 0; p < Pixels; p++) begin : g_pixel
        assign pixels[p] = tapped_i[p][i];
      end
      if (Pumped) begin : g_copied
        cnna_kept_register u_odd (.clk_i(dsp_clk), .data_i(odd_q), .data_o(odd));
      end else begin : g_unused
        assign odd = 1'b0;
      end
      cnna_feed #(
          .Width(WordBits), .Pixels(Pixels), .Skew(TapSkew), .OddLate(i + 1)
      ) u_feed (
          .clk_i, .dsp_clk_i(dsp_clk), .odd_i(odd), .data_i(pixels), .data_o(fed)
      );

      // Two rows are two ticks, unless they are a pair.
      for (genvar t = 0; t < Taps; t++) begin : g_tap
        logic [WordBits-1:0] tap;
        if (t == 0 || Paired) begin : g_first
          assign tap = fed[0];
        end else begin : g_later
          cnna_kept_register #(.Width(WordBits)) u_tap (
              .clk_i(dsp_clk), .data_i(g_tap[t-1].tap), .data_o(tap)
          );
        end
      end
    end else begin : g_no_taps
      logic unused_lane;
      assign unused_lane = ^{tapped_i[0][i], tapped_i[Pixels-1][i]};
    end

    // A swap lasts one tick: in a second it would take weights of the block after.
    if (i % CellLanes == 0) begin : g_swap
      logic swaps[Pixels], swap[Segments];
      for (genvar p = 0; p < Pixels; p++) begin : g_pixel
        assign swaps[p] = swap_i && p == 0;
      end
      cnna_feed #(
          .Width(1), .Pixels(Pixels), .Segments(Segments), .Skew(SwapSkew), .OddLate(i)
      ) u_swap (
          .clk_i, .dsp_clk_i(dsp_clk), .odd_i(odd_q), .data_i(swaps), .data_o(swap)
      );
    end
  end

  for (genvar j = 0; j < Columns + Pairing; j++) begin : g_column
    localparam int Segment = j < Columns ? j / SegmentColumns : Segments - 1;
    localparam int Strip = j / StripColumns;

    for (genvar r = 0; r < Rows; r++) begin : g_row
      localparam int Lane = r * CellLanes;
      localparam bit HasTap = Taps > 1 && Lane < 2 * Taps && (Packed || Lane % 2 == 0);
      localparam int TapLane = Packed ? 2 * j + r % 2 : j;
      logic [ChainBits-1:0] above, sum;
      logic [WordBits-1:0] value;
      logic [WeightBits-1:0] weight;
      logic [CellLanes-1:0] write;

      if (r % ChainRows == 0) begin : g_top
        assign above = '0;
      end else begin : g_below
        assign above = g_row[r-1].sum;
      end

      if (j < Columns) begin : g_weighted
        assign weight = g_weight[j%StripColumns].copies[Lane/SegmentLanes*Strips+Strip];
        for (genvar l = 0; l < CellLanes; l++) begin : g_write
          assign write[l] = g_lane[Lane+l].writes[j/WriteColumns];
        end
      end else begin : g_surplus
        assign weight = '0;
        assign write  = '1;
      end

      if (HasTap && TapLane < InLanes) begin : g_tapped
        assign value = g_lane[Lane].value[Segment] | g_lane[TapLane].g_taps.g_tap[Lane/2].tap;
      end else begin : g_untapped
        assign value = g_lane[Lane].value[Segment];
      end

      if (Paired) begin : g_pair
        cnna_pair #(.WordBits(WordBits), .SumBits(ChainBits)) u_pair (
            .clk_i,
            .dsp_clk_i(dsp_clk),
            .write_i  (write),
            .weight_i (weight),
            .swap_i   (g_lane[Lane].g_swap.swap[Segment]),
            .x0_i     (value),
            .x1_i     (g_lane[Lane+1].value[Segment]),
            .sum_i    (above),
            .sum_o    (sum)
        );
      end else begin : g_single
        cnna_mac #(.ValueBits(WordBits), .WeightBits(WeightBits), .SumBits(ChainBits)) u_mac (
            .clk_i   (dsp_clk),
            .write_i (write),
            .weight_i(weight),
            .swap_i  (g_lane[Lane].g_swap.swap[Segment]),
            .value_i (value),
            .sum_i   (above),
            .sum_o   (sum)
        );
      end
    end

    for (genvar c = 0; c < Chains; c++) begin : g_chain
      logic [ChainBits-1:0] sums[Pixels];
      cnna_capture #(.Width(ChainBits), .Pixels(Pixels)) u_capture (
          .clk_i, .dsp_clk_i(dsp_clk), .sum_i(g_row[(c+1)*ChainRows-1].sum), .sums_o(sums)
      );
    end
  end

  for (genvar p = 0; p < Pixels; p++) begin : g_pixel
    for (genvar j = 0; j < Columns; j++) begin : g_output
      if (Packed) begin : g_packed
        logic [Chains-1:0][ChainBits-1:0] chains;
        for (genvar c = 0; c < Chains; c++) begin : g_chain
          assign chains[c] = g_column[j].g_chain[c].sums[p];
        end
        cnna_unpack #(.Chains(Chains), .SumBits(SumBits)) u_unpack (
            .clk_i, .chains_i(chains),
            .lower_o(sums_o[p*OutLanes+2*j]), .upper_o(sums_o[p*OutLanes+2*j+1])
        );
      end else if (Paired) begin : g_paired
        logic signed [ChainBits-1:0] sum_q;
        always_ff @(posedge clk_i) begin
          sum_q <= g_column[j].g_chain[0].sums[p] - g_column[Columns].g_chain[0].sums[p];
        end
        assign sums_o[p*OutLanes+j] = SumBits'(sum_q);
      end else begin : g_single
        assign sums_o[p*OutLanes+j] = SumBits'($signed(g_column[j].g_chain[0].sums[p]));
      end
    end
  end
endmodule
