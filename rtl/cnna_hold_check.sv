// Watches registers that mostly stand still: their parity may change only after a cycle in which
// `changes_i` is high. That takes one tree of XORs, where a duplicate would take all their logic
// again. It misses a flip in the first cycle after a write. Only a fully protected core has this.
module cnna_hold_check #(
    parameter int Width      = 32,
    parameter int Protection = 0
) (
    input  logic             clk_i,
    input  logic             changes_i,
    input  logic [Width-1:0] value_i,
    output logic             alarm_o
);
  cnna_delay_check #(.Width(Width), .Protection(Protection)) u_check (
      .clk_i, .valid_i(!changes_i), .data_i(value_i), .late_i(value_i), .alarm_o
  );
endmodule
