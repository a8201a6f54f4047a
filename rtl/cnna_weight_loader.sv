// Writes the next block of weights into the array's shadow registers, in sweeps from row 0 down,
// a row a cycle. So the writes descend no faster than the swap that empties the shadows, and can
// start right behind it.
// A piece is one row of a strip of columns. A beat holds one, or two or four of narrow weights. A
// sweep takes as many strips as a beat has pieces, or else the greatest power of two that is left,
// and then a beat lasts for several rows.
// A diagonal block has one beat for each strip of the first `InLanes` columns; it goes to every
// row with all but that row's own lane zeroed.
module cnna_weight_loader
  import cnna_types_pkg::*;
#(
    parameter int WordBits = 16,
    parameter int InLanes  = 16,
    parameter int OutLanes = 16,
    parameter int DataBits = 128,
    localparam int StripLanes = DataBits / WordBits,
    localparam int Strips = OutLanes / StripLanes
) (
    input  logic                clk_i,
    input  logic                rst_i,
    input  logic                wanted_i,
    input  logic                diagonal_i,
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
  logic write, last_sweep, ends_beat;

  assign last_piece = nibbles_i ? 2'(WordBits / 4 - 1) : bytes_i ? 2'(WordBits / 8 - 1) : '0;
  assign count_m1 = last_piece & {|(strip_q << 3), |(strip_q << 1)};
  assign strips = (strip_q | (count_m1[0] ? strip_q << 1 : '0))
      | (count_m1[1] ? strip_q << 2 | strip_q << 3 : '0);
  assign last_sweep = diagonal_i ? strip_q[DiagonalStrips-1] : strips[Strips-1];

  assign write = wanted_i && !loaded_o && beat_valid_i;
  assign ends_beat = row_q[InLanes-1] || (!diagonal_i && (piece_q | count_m1) == last_piece);
  assign beat_pop_o = write && ends_beat;

  always_comb begin
    keep = {StripLanes{!diagonal_i}};
    for (int s = 0; s < DiagonalStrips; s++) begin
      if (strip_q[s]) keep |= StripLanes'(row_q >> s * StripLanes);
    end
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
