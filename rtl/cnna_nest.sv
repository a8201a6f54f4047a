// The counters of a loop nest; level 0 is innermost. `load_i` takes the trip counts and moves to
// the first iteration, and wins over `step_i`. `at_end_o[k]` is a register: level k is in its
// last iteration.
module cnna_nest #(
    parameter int Levels = 2
) (
    input  logic                    clk_i,
    input  logic                    load_i,
    input  logic [Levels-1:0][15:0] counts_m1_i,
    input  logic                    step_i,
    output logic [Levels-1:0]       at_end_o
);
  for (genvar k = 0; k < Levels; k++) begin : g_level
    localparam logic [Levels-1:0] Inner = Levels'((1 << k) - 1);
    logic [15:0] count_m1_q, left_q;
    logic at_end_q;

    always_ff @(posedge clk_i) begin
      if (load_i) begin
        count_m1_q <= counts_m1_i[k];
        left_q     <= counts_m1_i[k];
        at_end_q   <= counts_m1_i[k] == '0;
      end else if (step_i && (at_end_o & Inner) == Inner) begin
        left_q   <= at_end_q ? count_m1_q : left_q - 1'b1;
        at_end_q <= at_end_q ? count_m1_q == '0 : left_q == 16'd1;
      end
    end
    assign at_end_o[k] = at_end_q;
  end
endmodule
