// Follows a cnna_nest with start + sum(index[k] * strides[k]), by adders alone.
// The strides must hold still while it steps.
module cnna_stride #(
    parameter int Levels     = 2,
    parameter int Width      = 16,
    parameter int Protection = 0
) (
    input  logic                         clk_i,
    output logic                         alarm_o,
    input  logic                         load_i,
    input  logic [ Width-1:0]            start_i,
    input  logic [Levels-1:0][Width-1:0] strides_i,
    input  logic                         step_i,
    input  logic [Levels-1:0]            at_end_i,
    output logic [ Width-1:0]            value_o
);
  // bases[k] is the value with the indices below level k at zero.
  logic [Levels-1:0][Width-1:0] bases_q;

  always_ff @(posedge clk_i) begin
    if (load_i) begin
      bases_q <= {Levels{start_i}};
    end else if (step_i) begin
      automatic logic [Width-1:0] next = bases_q[Levels-1] + strides_i[Levels-1];
      automatic logic wraps = 1'b1;
      for (int k = Levels - 2; k >= 0; k--) if (!at_end_i[k]) next = bases_q[k] + strides_i[k];
      for (int k = 0; k < Levels; k++) begin
        if (wraps) bases_q[k] <= next;
        wraps &= at_end_i[k];
      end
    end
  end
  assign value_o = bases_q[0];

  logic [Levels-1:0] alarms;
  assign alarm_o = alarms != '0;

  for (genvar k = 0; k < Levels; k++) begin : g_level
    localparam logic [Levels-1:0] Inner = Levels'((1 << k) - 1);
    cnna_hold_check #(.Width(Width), .Protection(Protection)) u_base_check (
        .clk_i, .changes_i(load_i || (step_i && (at_end_i & Inner) == Inner)), .value_i(bases_q[k]),
        .alarm_o(alarms[k])
    );
  end
endmodule
