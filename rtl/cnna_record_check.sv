// The parity of one lane's channel records in the drain. A record is written a word at a time, from
// word 0 up, and read whole: it stands on `record_i` a cycle after `read_i`.
module cnna_record_check
  import cnna_pkg::*;
#(
    parameter int WordBits   = 16,
    parameter int SumBits    = 48,
    parameter int IndexBits  = 1,
    parameter int Gating     = 1,
    parameter int Protection = 0,
    localparam int Words = ChannelBits / WordBits
) (
    input  logic                   clk_i,
    input  logic [  IndexBits-1:0] index_i,
    input  logic [      Words-1:0] write_word_i,  // one-hot
    input  logic [   WordBits-1:0] word_i,
    input  logic                   read_i,
    input  logic [ChannelBits-1:0] record_i,
    output logic                   alarm_o
);
  if (Protection != 0) begin : g_checked
    // The parity leaves out the bits that the lane does not read, so that synthesis may drop them.
    localparam channel_t Unread = '{
        bias: '1 << SumBits, exponent: Gating != 0 ? '0 : '1, centres_residual: Gating == 0,
        default: '0
    };
    localparam logic [Words-1:0][WordBits-1:0] Read = ChannelBits'({~Unread});

    logic [WordBits-1:0] counted;
    logic parities[2**IndexBits];
    logic parity_q, read_q;

    always_comb begin
      counted = '1;
      for (int w = 0; w < Words; w++) if (write_word_i[w]) counted &= Read[w];
    end

    always_ff @(posedge clk_i) begin
      if (write_word_i != '0) begin
        parities[index_i] <= ^{write_word_i[0] || parities[index_i], word_i & counted};
      end
      parity_q <= parities[index_i];
      read_q   <= read_i;
      alarm_o  <= read_q && parity_q == ^(record_i & Read);
    end
  end else begin : g_unchecked
    logic unused_inputs;
    assign unused_inputs =
        ^{clk_i, index_i, write_word_i, word_i, read_i, record_i, 32'(SumBits), 32'(Gating)};
    assign alarm_o = 1'b0;
  end
endmodule
