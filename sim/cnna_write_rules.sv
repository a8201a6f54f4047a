// The rules of a master's W channel. Data may lead or follow its address, so the two are matched
// burst by burst. `complete_o` marks a burst whose address and data have both been taken.
module cnna_write_rules
  import cnna_pkg::*;
#(
    parameter int DataBits   = 128,
    parameter int BurstBeats = 16
) (
    input  logic                  clk_i,
    input  logic                  rst_i,
    input  logic                  idle_i,
    input  logic                  announces_i,  // an address is taken
    input  logic [           7:0] len_i,
    input  logic                  valid_i,
    input  logic                  ready_i,
    input  logic [  DataBits-1:0] data_i,
    input  logic [DataBits/8-1:0] strobes_i,
    input  logic                  last_i,
    output logic                  complete_o
);
  logic [$clog2(MostOpenBursts+1)-1:0] unmatched;
  logic [7:0] beat_q, oldest_len, announced_len, sent_len;
  logic ends, data_leads_q, announced, sent;

  assign ends = valid_i && ready_i && last_i;
  assign announced = unmatched != '0 && !data_leads_q;
  assign sent = unmatched != '0 && data_leads_q;
  assign announced_len = announced ? oldest_len : len_i;
  assign sent_len = sent ? oldest_len : beat_q;
  assign complete_o = (announced || announces_i) && (sent || ends);

  cnna_channel_rules #(.Width(DataBits + DataBits / 8 + 1)) u_channel (
      .clk_i, .rst_i, .valid_i, .ready_i, .payload_i({data_i, strobes_i, last_i})
  );
  cnna_open_bursts u_unmatched (
      .clk_i, .rst_i,
      .opens_i(announced ? announces_i : sent ? ends : announces_i != ends),
      .len_i(announced || (announces_i && !sent) ? len_i : beat_q),
      .closes_i(complete_o && unmatched != '0), .count_o(unmatched), .oldest_len_o(oldest_len)
  );

  always_ff @(posedge clk_i) begin
    if (rst_i) begin
      {beat_q, data_leads_q} <= '0;
    end else begin
      if (valid_i && ready_i) beat_q <= last_i ? '0 : beat_q + 1'b1;
      if (unmatched == '0) data_leads_q <= ends;
      no_data_when_idle : assert (!idle_i || (!valid_i && beat_q == '0 && unmatched == '0));
      last_in_time : assert (!valid_i || last_i || int'(beat_q) + 1 < BurstBeats);
      last_as_announced : assert (!complete_o || announced_len == sent_len);
    end
  end
endmodule
