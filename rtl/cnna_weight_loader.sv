// Writes the next block of weights into the array's shadow registers, in sweeps from row 0 down,
// a row a cycle. So the writes descend no faster than the swap that empties the shadows, and can
// start right behind it.
// A piece is one row of a strip of columns. A beat holds one, or two or four of narrow weights. A
// sweep takes as many strips as a beat has pieces, or else the greatest power of two that is left,
// and then a beat lasts for several rows.
// A diagonal block has one beat for each strip of the first `InLanes` columns; it goes to every
// row with all but that row's own lane zeroed. If it has several taps, then each has a beat, which
// goes to the two rows that cnna_array gives that tap. The rows after them get zeros.
module cnna_weight_loader
  import cnna_types_pkg::*;
#(
    parameter int WordBits = 16,
    parameter int InLanes  = 16,
    parameter int OutLanes = 16,
    parameter int DataBits = 128,
    parameter int Taps     = 1,
    parameter bit Packed   = 1'b0,
    localparam int StripLanes = DataBits / WordBits,
    localparam int Strips = OutLanes / StripLanes
) (
    input  logic                clk_i,
    input  logic                rst_i,
    input  logic                wanted_i,
    input  logic                diagonal_i,
    input  logic [         2:0] taps_m1_i,
    input  logic                bytes_i,    // the weights have 8 bits
    input  logic                nibbles_i,  // or 4
    output logic                loaded_o,
    input  logic                taken_i,
    input  logic                beat_valid_i,
    input  logic [DataBits-1:0] beat_i,
    output logic                beat_pop_o,
    // One write, a cycle after its beat. The row is one-hot.
    output logic [ InLanes-1:0] row_o,
    output logic [  Strips-1:0] strips_o,
    output pieces_t             pieces_o,
    output logic [DataBits-1:0] weights_o
);
  localparam int DiagonalStrips = (InLanes + StripLanes - 1) / StripLanes;

  logic [InLanes-1:0] row_q;
  logic [Strips-1:0] strip_q, strips;  // the sweep's first, and all of them
  logic [StripLanes-1:0] keep;
  logic [1:0] piece_q, last_piece, count_m1;
  logic write, last_sweep, ends_beat, tapped, ends_tap;
  logic [1:0] tap_lanes;  // whether this row takes the odd ones, and the even ones

  assign last_piece = nibbles_i ? 2'(WordBits / 4 - 1) : bytes_i ? 2'(WordBits / 8 - 1) : '0;
  assign count_m1 = last_piece & {|(strip_q << 3), |(strip_q << 1)};
  assign strips = (strip_q | (count_m1[0] ? strip_q << 1 : '0))
      | (count_m1[1] ? strip_q << 2 | strip_q << 3 : '0);
  assign last_sweep = diagonal_i ? strip_q[DiagonalStrips-1] : strips[Strips-1];

  assign write = wanted_i && !loaded_o && beat_valid_i;
  assign ends_beat = row_q[InLanes-1] || ends_tap
      || (!diagonal_i && (piece_q | count_m1) == last_piece);
  assign beat_pop_o = write && ends_beat;

  if (Taps > 1) begin : g_taps
    logic [2:0] tap_q;
    logic odd_q, spent_q;

    assign tapped = taps_m1_i != '0;
    // The last tap's beat stays until the last row, as that of any diagonal block does.
    assign ends_tap = odd_q && tap_q != taps_m1_i;
    assign tap_lanes = spent_q ? '0 : Packed ? {odd_q, !odd_q} : {2{!odd_q}};

    always_ff @(posedge clk_i) begin
      if (write) begin
        odd_q <= !odd_q;
        if (ends_tap) tap_q <= tap_q + 1'b1;
        else if (odd_q) spent_q <= 1'b1;
      end
      if (rst_i || (write && row_q[InLanes-1])) {tap_q, odd_q, spent_q} <= '0;
    end
  end else begin : g_no_taps
    assign {tapped, ends_tap, tap_lanes} = '0;

    logic unused_taps;
    assign unused_taps = ^taps_m1_i;
  end

  always_comb begin
    keep = {StripLanes{!diagonal_i}};
    for (int s = 0; s < DiagonalStrips; s++) begin
      if (strip_q[s]) keep |= StripLanes'(row_q >> s * StripLanes);
    end
    if (tapped) keep = {StripLanes / 2{tap_lanes}};
  end

  always_ff @(posedge clk_i) begin
    strips_o <= write ? strips : '0;
    if (taken_i) loaded_o <= 1'b0;
    if (write) begin
      row_o    <= row_q;
      pieces_o <= '{of_bytes: bytes_i, of_nibbles: nibbles_i, first: piece_q, count_m1: count_m1};
      for (int l = 0; l < StripLanes; l++) begin
        weights_o[l*WordBits+:WordBits] <= keep[l] ? beat_i[l*WordBits+:WordBits] : '0;
      end
      row_q   <= {row_q[InLanes-2:0], row_q[InLanes-1]};
      piece_q <= ends_beat ? '0 : (piece_q | count_m1) + 1'b1 & last_piece;
      if (row_q[InLanes-1]) begin
        strip_q  <= last_sweep ? Strips'(1) : strips << 1 & ~strips;
        loaded_o <= last_sweep;
      end
    end
    if (rst_i) begin
      row_q   <= InLanes'(1);
      strip_q <= Strips'(1);
      {piece_q, loaded_o} <= '0;
    end
  end
endmodule
