// The lengths of the bursts that are open on a channel, oldest first. Empty places hold zero.
module cnna_open_bursts
  import cnna_pkg::*;
(
    input  logic                                clk_i,
    input  logic                                rst_i,
    input  logic                                opens_i,
    input  logic [                         7:0] len_i,
    input  logic                                closes_i,
    output logic [$clog2(MostOpenBursts+1)-1:0] count_o,
    output logic [                         7:0] oldest_len_o
);
  logic [MostOpenBursts-1:0][7:0] lens_q;
  logic [$bits(count_o)-1:0] staying;

  assign staying = count_o - $bits(count_o)'(closes_i);
  assign oldest_len_o = lens_q[0];

  always_ff @(posedge clk_i) begin
    if (rst_i) begin
      {count_o, lens_q} <= '0;
    end else begin
      not_too_many : assert (!opens_i || int'(staying) < MostOpenBursts);
      count_o <= staying + $bits(count_o)'(opens_i);
      if (closes_i) lens_q <= lens_q >> 8;
      for (int k = 0; k < MostOpenBursts; k++) begin
        if (opens_i && int'(staying) == k) lens_q[k] <= len_i;
      end
    end
  end
endmodule
