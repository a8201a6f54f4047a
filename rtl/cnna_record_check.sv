// The parity of one lane's channel records in the drain. A record is written a word at a time, from
// word 0 up, and read whole: it stands on `record_i` a cycle after `read_i`.
module cnna_record_check
  import cnna_pkg::*;
#(
    parameter int WordBits   = 16,
    parameter int IndexBits  = 1,
    parameter int Protection = 0
) (
    input  logic                            clk_i,
    input  logic [IndexBits-1:0]            index_i,
    input  logic [ChannelBits/WordBits-1:0] write_word_i,  // one-hot
    input  logic [WordBits-1:0]             word_i,
    input  logic                            read_i,
    input  logic [ChannelBits-1:0]          record_i,
    output logic                            alarm_o
);
  if (Protection != 0) begin : g_checked
    logic parities[2**IndexBits];
    logic parity_q, read_q;

    always_ff @(posedge clk_i) begin
      if (write_word_i != '0) parities[index_i] <= ^{write_word_i[0] || parities[index_i], word_i};
      parity_q <= parities[index_i];
      read_q   <= read_i;
      alarm_o  <= read_q && parity_q == ^record_i;
    end
  end else begin : g_unchecked
    logic unused_inputs;
    assign unused_inputs = ^{clk_i, index_i, write_word_i, word_i, read_i, record_i};
    assign alarm_o = 1'b0;
  end
endmodule
