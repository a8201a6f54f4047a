// Fills the scratchpad with noise at the start of each run, so that no map outlives its run. For
// simulation only: it binds itself into the scratchpad, and writes the banks by their names there.
module cnna_poison
  import cnna_pkg::*;
#(
    parameter int SealedBits = 256,
    parameter int Words      = 12288
) (
    input logic clk_i,
    input logic idle_i  // between runs
);
  logic idle_q;
  always @(posedge clk_i) idle_q <= idle_i;

  for (genvar b = 0; b * ScratchpadBankWords < Words; b++) begin : g_bank
    always @(posedge clk_i) begin
      if (idle_q && !idle_i) begin
        for (int w = 0; w < ScratchpadBankWords && b * ScratchpadBankWords + w < Words; w++) begin
          cnna_scratchpad.u_ram.g_bank[b].u_ram.g_memory.words[w] =
              SealedBits'({SealedBits / 32 + 1{$urandom}});
        end
      end
    end
  end
endmodule

bind cnna_scratchpad cnna_poison #(
    .SealedBits(sealed_bits(WordBits, Protection)), .Words(Words)
) u_poison (.clk_i, .idle_i(rst_i));
