// Holds back the read at the head of a queue until the STORE that its ticket names is complete.
// `over_o` is a register. It rises a cycle after `valid_i` at the soonest, and falls after `pop_i`.
module cnna_wait
  import cnna_types_pkg::*;
(
    input  logic         clk_i,
    input  logic         valid_i,
    input  ticket_t      ticket_i,
    input  store_count_t completed_i,
    input  logic         pop_i,
    output logic         over_o
);
  logic too_few;

  // The counts wrap, so only the sign of their difference tells.
  assign too_few = $signed(completed_i - ticket_i.stores) < $signed(store_count_t'(0));

  always_ff @(posedge clk_i) begin
    over_o <= valid_i && !pop_i && !(ticket_i.waits && too_few);
  end
endmodule
