// The sum of `Words` numbers modulo 3, residue_cycles(Words, Width, Signed) cycles later. A flipped
// bit changes a number by a power of two, and so always changes its residue.
// Since 4 is 1 modulo 3, every pair of bits counts alike. Each stage makes one pair of three, which
// is two LUTs.
module cnna_residue
  import cnna_types_pkg::*;
#(
    parameter int Words  = 1,
    parameter int Width  = 2,  // an even number
    parameter bit Signed = 1'b0
) (
    input  logic                        clk_i,
    input  logic [Words-1:0][Width-1:0] words_i,
    output residue_t                    residue_o
);
  localparam int Stages = residue_cycles(Words, Width, Signed);

  // The contents of the two LUTs: which numbers of six bits leave 1, and which leave 2.
  localparam logic [63:0] LeaveOne = 64'({22{3'b010}});
  localparam logic [63:0] LeaveTwo = 64'({22{3'b100}});

  for (genvar s = 0; s <= Stages; s++) begin : g_stage
    localparam int Pairs = (residue_pairs(Words, Width, Signed) + 3 ** s - 1) / 3 ** s;
    logic [2*Pairs-1:0] pairs;

    if (s == 0 && Signed) begin : g_signed
      // With its sign turned over, a word is unsigned, and too large by 2 modulo 3.
      assign pairs = {2'(Words % 3), words_i ^ {Words{1'b1, (Width - 1)'(0)}}};
    end else if (s == 0) begin : g_unsigned
      assign pairs = words_i;
    end else begin : g_later
      logic [Pairs-1:0][5:0] threes;
      residue_t [Pairs-1:0] residues;

      assign threes = (6 * Pairs)'(g_stage[s-1].pairs);
      for (genvar k = 0; k < Pairs; k++) begin : g_pair
        assign residues[k] = {LeaveTwo[threes[k]], LeaveOne[threes[k]]};
      end
      always_ff @(posedge clk_i) pairs <= residues;
    end
  end

  assign residue_o = g_stage[Stages].pairs;
endmodule
