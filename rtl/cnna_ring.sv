// Follows a cnna_nest over a box in the scratchpad with the index of each word, as PLACE defines
// it. `at_end_i` is of the rows and the columns. The rings must hold still from `load_i` on.
module cnna_ring
  import cnna_types_pkg::*;
#(
    parameter int Words = 4096,
    localparam int IndexBits = $clog2(Words)
) (
    input  logic                 clk_i,
    input  logic                 load_i,
    input  rings_t               rings_i,
    input  logic                 step_i,
    input  logic [          1:0] at_end_i,
    output logic [IndexBits-1:0] index_o
);
  typedef logic [IndexBits-1:0] index_t;
  typedef logic [IndexBits:0] step_t;  // with a sign

  step_t back_q, wrapped;  // to the next row if that lies past the ring's end, and its first word
  index_t ring_q, last_q, row_q, word_q, first, next_row;

  assign first = index_t'(rings_i.place.first);
  assign wrapped = {1'b0, row_q} + back_q;
  assign next_row = wrapped[IndexBits] ? row_q + index_t'(rings_i.row_words) : index_t'(wrapped);
  assign index_o = ring_q + word_q;

  always_ff @(posedge clk_i) begin
    if (load_i) begin
      back_q          <= step_t'(rings_i.row_words) - step_t'(rings_i.place.words);
      last_q          <= index_t'(rings_i.place.words) - 1'b1;
      ring_q          <= index_t'(rings_i.place.ring);
      {row_q, word_q} <= {2{first}};
    end else if (step_i) begin
      if (!at_end_i[0]) begin
        word_q <= word_q == last_q ? '0 : word_q + 1'b1;
      end else if (!at_end_i[1]) begin
        {row_q, word_q} <= {2{next_row}};
      end else begin
        ring_q          <= ring_q + index_t'(rings_i.place.words);
        {row_q, word_q} <= {2{first}};
      end
    end
  end

  logic unused_bits;
  assign unused_bits = ^rings_i;
endmodule
