// Checks a signed product modulo 3. `product_i` comes `Cycles` cycles after its factors.
module cnna_product_check
  import cnna_types_pkg::*;
#(
    parameter int LeftBits    = 48,
    parameter int RightBits   = 16,  // at most LeftBits
    parameter int ProductBits = 64,  // at least LeftBits
    parameter int Cycles      = 2,
    parameter int Protection  = 0
) (
    input  logic                   clk_i,
    input  logic [LeftBits-1:0]    left_i,
    input  logic [RightBits-1:0]   right_i,
    input  logic [ProductBits-1:0] product_i,
    output logic                   alarm_o
);
  if (Protection == FullProtection) begin : g_checked
    localparam int AtLeft = residue_cycles(1, LeftBits, 1'b1);
    localparam int AtRight = residue_cycles(1, RightBits, 1'b1);
    localparam int AtProduct = Cycles + residue_cycles(1, ProductBits, 1'b1);
    residue_t left, right, late_right, predicted, found;

    cnna_residue #(.Width(LeftBits), .Signed(1'b1)) u_left (
        .clk_i, .words_i(left_i), .residue_o(left)
    );
    cnna_residue #(.Width(RightBits), .Signed(1'b1)) u_right (
        .clk_i, .words_i(right_i), .residue_o(right)
    );
    cnna_residue #(.Width(ProductBits), .Signed(1'b1)) u_product (
        .clk_i, .words_i(product_i), .residue_o(found)
    );
    cnna_delay #(.Width(2), .Cycles(AtLeft - AtRight)) u_late_right (
        .clk_i, .data_i(right), .data_o(late_right)
    );
    cnna_delay #(.Width(2), .Cycles(AtProduct - AtLeft)) u_predicted (
        .clk_i, .data_i(residue_product(left, late_right)), .data_o(predicted)
    );
    always_ff @(posedge clk_i) alarm_o <= predicted != found;
  end else begin : g_unchecked
    logic unused_inputs;
    assign unused_inputs = ^{clk_i, left_i, right_i, product_i, 32'(Cycles)};
    assign alarm_o = 1'b0;
  end
endmodule
