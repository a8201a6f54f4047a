// The rules of any AXI channel, on the side that drives VALID.
module cnna_channel_rules #(
    parameter int Width = 1
) (
    input logic             clk_i,
    input logic             rst_i,
    input logic             valid_i,
    input logic             ready_i,
    input logic [Width-1:0] payload_i
);
  logic [1:0] rst_q;
  logic waiting_q;
  logic [Width-1:0] payload_q;

  always_ff @(posedge clk_i) begin
    rst_q     <= {rst_q[0], rst_i};
    waiting_q <= !rst_i && valid_i && !ready_i;
    payload_q <= payload_i;
    // A reset takes two cycles to reach the core's masters.
    low_in_reset : assert (!(&rst_q && valid_i));
    if (!rst_i) begin
      low_after_reset : assert (!(rst_q[0] && valid_i));
      valid_until_ready : assert (!waiting_q || valid_i);
      stable_until_ready : assert (!waiting_q || payload_i == payload_q);
    end
  end
endmodule
