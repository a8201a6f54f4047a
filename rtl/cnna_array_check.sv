// Checks the array from outside, modulo 3: the sum of all of a pixel's outputs must be the sum of
// its values, each times the sum of its row's weights. That is a checksum column of two bits, made
// of LUTs, and it shares no register with the array. It follows the taps and the pairs' w0*w1 as
// cnna_array describes them, and leaves out the strips that a diagonal block does not write.
//
// Times are in cycles after a pixel, or a write, is at the array's input. `valid_i`, `tapped_i` and
// `values_i` come one cycle before that.
module cnna_array_check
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
    input  logic                                rst_i,
    input  logic [InLanes-1:0]                  write_row_i,
    input  logic [Strips-1:0]                   write_strips_i,
    input  logic [StripLanes-1:0][WordBits-1:0] weights_i[Buses],
    input  logic                                swap_i,
    input  logic                                valid_i,
    input  logic                                tapped_i,
    input  logic [InLanes-1:0][WordBits-1:0]    values_i[Pixels],
    input  logic [SumBits-1:0]                  sums_i[Pixels*OutLanes],
    output logic                                alarm_o
);
  localparam bit Packed = ProductsPerDsp == 2;
  localparam int ChainRows = chain_rows(InLanes, ProductsPerDsp, Pairing);
  localparam int BusLanes = Buses * StripLanes;
  localparam int TapCount = Taps > 1 ? Taps : 0;
  localparam int Terms = 1 + InLanes * (1 + TapCount);
  // Above these, a paired or pumped array's sums are only wires from their signs.
  localparam int ResultBits = result_bits(WordBits, InLanes, Pairing);
  localparam int CheckedBits =
      !Packed && (Pairing != 0 || Pixels == 2) ? ResultBits + ResultBits % 2 : SumBits;

  localparam int WordCycles = residue_cycles(1, WordBits, 1'b1);
  localparam int RowCycles = residue_cycles(BusLanes, 2, 1'b0);
  localparam int Lookahead = (Pixels + Taps - 2) / Pixels;  // of the last tap
  localparam int AtShadows = WordCycles + 2 + RowCycles + Lookahead;
  // Between the last write of this block and the first of the next, in whichever row they are.
  localparam int AtSwap = AtShadows + write_cycles(ChainRows, Pairing, Pixels) - 1;
  localparam int AtPredicted = AtSwap + 2 + residue_cycles(Terms, 2, 1'b0);
  localparam int AtStrips = array_cycles(ChainRows, ProductsPerDsp, Pairing, Pixels)
      + residue_cycles(StripLanes, CheckedBits, 1'b1);
  localparam int AtMask = AtStrips > AtSwap + 1 ? AtStrips : AtSwap + 1;
  localparam int AtFound = AtMask + 1 + residue_cycles(Strips, 2, 1'b0);
  localparam int AtVerdict = AtFound > AtPredicted ? AtFound : AtPredicted;

  // A write: each weight's residue, their sum, and the sum of their products with the row before.
  residue_t [BusLanes-1:0] weights, written_q, row_before_q, summands_q, products_q, late_weights;
  residue_t row_sum, products, late_row_sum, late_products;
  logic [Buses-1:0] buses, late_buses;
  logic [InLanes-1:0] row;
  logic [Strips-1:0] strips;
  logic writes_q, swap;

  always_comb begin
    buses = '0;
    for (int s = 0; s < Strips; s++) buses[s%Buses] |= write_strips_i[s];
  end
  cnna_delay #(.Width(Buses), .Cycles(WordCycles)) u_buses (
      .clk_i, .data_i(buses), .data_o(late_buses)
  );

  for (genvar k = 0; k < BusLanes; k++) begin : g_weight
    cnna_residue #(.Width(WordBits), .Signed(1'b1)) u_residue (
        .clk_i, .words_i(weights_i[k/StripLanes][k%StripLanes]), .residue_o(weights[k])
    );
    always_ff @(posedge clk_i) begin
      written_q[k]  <= late_buses[k/StripLanes] ? weights[k] : '0;
      products_q[k] <= Pairing != 0 ? residue_product(written_q[k], row_before_q[k]) : '0;
    end
  end

  always_ff @(posedge clk_i) begin
    writes_q   <= late_buses != '0;
    summands_q <= written_q;
    if (writes_q) row_before_q <= written_q;
  end

  cnna_residue #(.Words(BusLanes)) u_row_sum (.clk_i, .words_i(summands_q), .residue_o(row_sum));
  cnna_residue #(.Words(BusLanes)) u_products (.clk_i, .words_i(products_q), .residue_o(products));
  cnna_delay #(.Width(4), .Cycles(Lookahead)) u_sums (
      .clk_i, .data_i({row_sum, products}), .data_o({late_row_sum, late_products})
  );
  cnna_delay #(.Width(2 * BusLanes), .Cycles(RowCycles + Lookahead)) u_weights (
      .clk_i, .data_i(summands_q), .data_o(late_weights)
  );
  cnna_delay #(.Width(InLanes + Strips), .Cycles(AtShadows)) u_write (
      .clk_i, .data_i({write_row_i, write_strips_i}), .data_o({row, strips})
  );
  cnna_delay #(.Cycles(AtSwap)) u_swap (.clk_i, .data_i(swap_i), .data_o(swap));

  // The next block, and the one in use. The last of the sums is that of the pairs' w0*w1.
  residue_t [InLanes:0] shadow_sums_q, block_sums_q, added;
  logic [Strips-1:0] shadow_strips_q, block_strips_q;
  logic writes;

  assign writes = strips != '0;
  for (genvar i = 0; i < InLanes; i++) begin : g_row
    assign added[i] = writes && row[i] ? late_row_sum : '0;
  end
  assign added[InLanes] = writes && (row & {InLanes / 2{2'b10}}) != '0 ? late_products : '0;

  always_ff @(posedge clk_i) begin
    for (int i = 0; i <= InLanes; i++) begin
      shadow_sums_q[i] <= residue_sum(swap ? '0 : shadow_sums_q[i], added[i]);
    end
    shadow_strips_q <= (swap ? '0 : shadow_strips_q) | strips;
    if (swap) {block_sums_q, block_strips_q} <= {shadow_sums_q, shadow_strips_q};
    if (rst_i) {shadow_sums_q, shadow_strips_q} <= '0;
  end

  // The pixel that meets the block's sums now is `ahead[0]`, and those that follow it come after.
  typedef struct packed {
    logic                   tapped;
    residue_t [InLanes-1:0] values;
  } residues_t;
  residues_t [Pixels-1:0] pixels;
  residues_t [(Lookahead+1)*Pixels-1:0] ahead;
  logic tapped;

  cnna_delay #(.Cycles(WordCycles)) u_tapped (.clk_i, .data_i(tapped_i), .data_o(tapped));
  cnna_delay #(.Width($bits(pixels)), .Cycles(AtSwap + 2 - WordCycles - Lookahead)) u_pixels (
      .clk_i, .data_i(pixels), .data_o(ahead[Lookahead*Pixels+:Pixels])
  );
  for (genvar c = 0; c < Lookahead; c++) begin : g_ahead
    cnna_delay #(.Width($bits(pixels))) u_stage (
        .clk_i, .data_i(ahead[(c+1)*Pixels+:Pixels]), .data_o(ahead[c*Pixels+:Pixels])
    );
  end

  for (genvar t = 0; t < TapCount; t++) begin : g_tap
    residue_t [InLanes-1:0] shadow_q, block_q;
    always_ff @(posedge clk_i) begin
      for (int j = 0; j < InLanes; j++) begin
        if (row[2*t+int'(Packed)*(j%2)] && strips[j/StripLanes]) begin
          shadow_q[j] <= late_weights[j%BusLanes];
        end
      end
      if (swap) block_q <= shadow_q;
    end
  end

  logic [Strips-1:0] summed_strips;
  logic [Pixels-1:0] differs;
  logic valid;

  cnna_delay #(.Width(Strips), .Cycles(AtMask - AtSwap - 1)) u_strips (
      .clk_i, .data_i(block_strips_q), .data_o(summed_strips)
  );

  for (genvar p = 0; p < Pixels; p++) begin : g_pixel
    residue_t [Terms-1:0] terms, terms_q;
    residue_t [Strips-1:0] strip_sums, late_strip_sums, counted_q;
    residue_t predicted, found, late_predicted, late_found;

    assign pixels[p].tapped = tapped;
    assign terms[Terms-1] = block_sums_q[InLanes];
    for (genvar i = 0; i < InLanes; i++) begin : g_lane
      cnna_residue #(.Width(WordBits), .Signed(1'b1)) u_value (
          .clk_i, .words_i(values_i[p][i]), .residue_o(pixels[p].values[i])
      );
      assign terms[i] = ahead[p].tapped ? '0 : residue_product(ahead[p].values[i], block_sums_q[i]);
      for (genvar t = 0; t < TapCount; t++) begin : g_term
        assign terms[(1+t)*InLanes+i] =
            ahead[p+t].tapped ? residue_product(ahead[p+t].values[i], g_tap[t].block_q[i]) : '0;
      end
    end

    for (genvar s = 0; s < Strips; s++) begin : g_strip
      logic [StripLanes-1:0][CheckedBits-1:0] sums;
      for (genvar l = 0; l < StripLanes; l++) begin : g_lane
        assign sums[l] = CheckedBits'(sums_i[p*OutLanes+s*StripLanes+l]);
      end
      cnna_residue #(.Words(StripLanes), .Width(CheckedBits), .Signed(1'b1)) u_sum (
          .clk_i, .words_i(sums), .residue_o(strip_sums[s])
      );
    end

    always_ff @(posedge clk_i) begin
      terms_q <= terms;
      for (int s = 0; s < Strips; s++) counted_q[s] <= summed_strips[s] ? late_strip_sums[s] : '0;
    end

    cnna_delay #(.Width(2 * Strips), .Cycles(AtMask - AtStrips)) u_strip_sums (
        .clk_i, .data_i(strip_sums), .data_o(late_strip_sums)
    );
    cnna_residue #(.Words(Terms)) u_predicted (.clk_i, .words_i(terms_q), .residue_o(predicted));
    cnna_residue #(.Words(Strips)) u_found (.clk_i, .words_i(counted_q), .residue_o(found));
    cnna_delay #(.Width(2), .Cycles(AtVerdict - AtPredicted)) u_late_predicted (
        .clk_i, .data_i(predicted), .data_o(late_predicted)
    );
    cnna_delay #(.Width(2), .Cycles(AtVerdict - AtFound)) u_late_found (
        .clk_i, .data_i(found), .data_o(late_found)
    );
    assign differs[p] = late_predicted != late_found;
  end

  cnna_delay #(.Cycles(AtVerdict + 1)) u_valid (.clk_i, .data_i(valid_i), .data_o(valid));
  always_ff @(posedge clk_i) alarm_o <= valid && differs != '0;

  logic unused_residues;
  assign unused_residues = ^{late_weights, ahead};
endmodule
