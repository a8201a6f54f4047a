// Watches registers that pass a value on: if `valid_i` is high, then `late_i` must have the parity
// of `data_i`, `Cycles` cycles later. Only a fully protected core has this.
module cnna_delay_check
  import cnna_types_pkg::*;
#(
    parameter int Width      = 32,
    parameter int Cycles     = 1,
    parameter int Protection = 0
) (
    input  logic             clk_i,
    input  logic             valid_i,
    input  logic [Width-1:0] data_i,
    input  logic [Width-1:0] late_i,
    output logic             alarm_o
);
  if (Protection == FullProtection) begin : g_checked
    localparam int ParityBits = sealed_bits(Width, Protection) - Width;
    logic [ParityBits-1:0] parity, late_parity;
    logic [Width-1:0] unused_data;
    logic late_valid;

    cnna_parity #(.Width(Width), .Protection(Protection)) u_parity (
        .clk_i, .data_i, .sealed_o({parity, unused_data}),
        .check_i(late_valid), .stored_i({late_parity, late_i}), .alarm_o
    );
    cnna_delay #(.Width(1 + ParityBits), .Cycles(Cycles)) u_delay (
        .clk_i, .data_i({valid_i, parity}), .data_o({late_valid, late_parity})
    );
  end else begin : g_unchecked
    logic unused_inputs;
    assign unused_inputs = ^{clk_i, valid_i, data_i, late_i, 32'(Cycles)};
    assign alarm_o = 1'b0;
  end
endmodule
