// The rules of a master's AR or AW channel: AXI's own, and what cnna_core promises besides.
// A burst is open from its address until `closes_i`.
module cnna_burst_rules
  import cnna_pkg::*;
#(
    parameter int DataBits   = 128,
    parameter int BurstBeats = 16
) (
    input logic       clk_i,
    input logic       rst_i,
    input logic       idle_i,
    input logic       valid_i,
    input logic       ready_i,
    input logic       id_i,
    input address_t   address_i,
    input logic [7:0] len_i,
    input logic [2:0] size_i,
    input logic [1:0] burst_i,
    input logic [3:0] cache_i,
    input logic [2:0] prot_i,
    input logic       response_valid_i,
    input logic       response_ready_i,
    input logic       closes_i
);
  localparam int BeatBytes = DataBits / 8;

  logic [$clog2(MostOpenBursts+1)-1:0] open_q;
  int offset, beats;
  logic opens, closes;

  assign opens  = valid_i && ready_i;
  assign closes = response_valid_i && closes_i;
  assign offset = int'(address_i[11:0]);
  assign beats  = int'(len_i) + 1;

  cnna_channel_rules #(.Width(AddressBits + 21)) u_channel (
      .clk_i, .rst_i, .valid_i, .ready_i,
      .payload_i({id_i, address_i, len_i, size_i, burst_i, cache_i, prot_i})
  );

  always_ff @(posedge clk_i) begin
    if (rst_i) begin
      open_q <= '0;
    end else begin
      if (opens != closes) open_q <= opens ? open_q + 1'b1 : open_q - 1'b1;
      not_too_many : assert (!valid_i || int'(open_q) < MostOpenBursts);
      takes_every_response : assert (response_ready_i || !response_valid_i);
      quiet_when_idle : assert (!idle_i || (!valid_i && open_q == '0));
      if (valid_i) begin
        within_4_kib : assert (offset + beats * BeatBytes <= 4096);
        not_too_long : assert (beats <= BurstBeats);
        aligned : assert ((offset & BeatBytes - 1) == 0);
        full_width : assert (1 << size_i == BeatBytes);
        incrementing : assert (burst_i == 2'b01);
        one_id : assert (!id_i);
        allocates_only_if_modifiable : assert (cache_i[1] || cache_i[3:2] == '0);
      end
    end
  end
endmodule
