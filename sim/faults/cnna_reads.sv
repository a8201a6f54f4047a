// Notes which words of a RAM have been read. A campaign of soft errors need not simulate a flip in
// a word that the good run never reads again. For that simulator only: it binds itself to the RAMs
// under the name `reads_of_` and the RAM's own. Flips in any other RAM are all simulated.
module cnna_reads #(
    parameter int Depth = 512,
    parameter int Ports = 1
) (
    input logic                     clk_i,
    input logic                     read_i,
    input logic [$clog2(Depth)-1:0] index_i[Ports]
);
  logic seen[Depth]  /*verilator public_flat_rd*/;

  always @(posedge clk_i) if (read_i) for (int p = 0; p < Ports; p++) seen[index_i[p]] <= 1'b1;
endmodule

bind cnna_ram cnna_reads #(.Depth(Depth)) reads_of_memory (
    .clk_i, .read_i, .index_i('{read_index_i})
);
bind cnna_fifo cnna_reads #(.Depth(Depth)) reads_of_memory (
    .clk_i, .read_i(read), .index_i('{read_q})
);
bind cnna_bank cnna_reads #(.Depth(Depth), .Ports(Readers)) reads_of_words (
    .clk_i, .read_i, .index_i(read_index_i)
);
