// What follows one lane's rescaling: Lookup.apply and `product` of cnna/graph/lookup.py, a value a
// cycle, in two DSP slices and a table. Counting from the cycle of the inputs, the table is read in
// cycle 4, the zero point comes in cycle 10 and the limits in 11, and the result stands in cycle 12.
module cnna_gate
  import cnna_pkg::*;
#(
    parameter int Protection = 0,
    localparam int SegmentBits = $clog2(TableSegments)
) (
    input  logic                            clk_i,
    output logic                            alarm_o,
    input  logic                            write_i,
    input  logic        [  SegmentBits-1:0] write_index_i,
    input  segment_t                        segment_i,
    input  logic                            valid_i,  // only for the checks
    input  logic        [$bits(gate_e)-1:0] gate_i,
    input  logic signed [     WideBits-1:0] wide_i,
    input  logic signed [             15:0] multiplier_i,
    input  logic        [              2:0] exponent_i,
    input  logic signed [             15:0] residual_i,
    input  logic signed [ZeroPointBits-1:0] zero_point_i,
    input  logic signed [    LimitBits-1:0] low_i,
    input  logic signed [    LimitBits-1:0] high_i,
    output logic signed [    LimitBits-1:0] result_o
);
  localparam int OutputBits = WideBits + 1;  // with its zero point
  localparam int PositionBits = SegmentBits + FractionBits;
  localparam int ProductBits = WideBits + 16;
  localparam int HalfFraction = FractionBits / 2;
  localparam int SlopeBits = $bits(segment_i.slope);
  localparam int RiseBits = SlopeBits + FractionBits;

  // Shifts and adds, so that a third DSP slice is not spent on so small a product.
  function automatic logic signed [RiseBits-1:0] rise(logic signed [SlopeBits-1:0] slope,
                                                      logic [HalfFraction-1:0] fraction);
    rise = '0;
    for (int k = 0; k < HalfFraction; k++) rise += fraction[k] ? RiseBits'(slope) <<< k : '0;
  endfunction

  logic signed [WideBits-1:0] wide_q, factor_q, factor, late_factor;
  logic signed [OutputBits-1:0] output_q;
  logic signed [15:0] multiplier_q, residual, word_q;
  logic signed [15:0] value_q[2];
  logic signed [ProductBits-1:0] stretched_q, product_q;
  logic signed [RiseBits-1:0] rise_low_q, rise_high_q, rise_q;
  logic [ProductBits-1:0] magnitude, above_position;
  logic [PositionBits-2:0] shifted_q;
  logic [PositionBits-1:0] position_q;
  logic [FractionBits-1:0] fraction;
  logic [2:0] exponent_q[2];
  logic direct, beyond_q, negative_q, multiplies, passes;
  segment_t segment;

  logic [3:0] alarms;
  logic looks_up;
  assign alarm_o = alarms != '0;

  cnna_ram #(.Width($bits(segment_t)), .Depth(TableSegments), .Protection(Protection)) u_table (
      .clk_i, .write_i, .write_index_i, .write_data_i(segment_i),
      .read_i(1'b1), .read_index_i(position_q[PositionBits-1:FractionBits]), .read_data_o(segment),
      .check_i(looks_up), .alarm_o(alarms[0])
  );
  cnna_delay #(.Width(FractionBits), .Cycles(2)) u_fraction (
      .clk_i, .data_i(position_q[FractionBits-1:0]), .data_o(fraction)
  );
  cnna_delay #(.Width(1 + 16), .Cycles(8)) u_residual (
      .clk_i, .data_i({gate_i == GateProduct, residual_i}), .data_o({multiplies, residual})
  );
  cnna_delay #(.Width(WideBits), .Cycles(8)) u_factor (.clk_i, .data_i(factor_q), .data_o(factor));
  cnna_delay #(.Width(WideBits)) u_late_factor (.clk_i, .data_i(factor), .data_o(late_factor));
  cnna_delay #(.Cycles(10)) u_passes (.clk_i, .data_i(gate_i == GateNone), .data_o(passes));

  assign direct = gate_i == GateDirect;
  assign magnitude = stretched_q[ProductBits-1] ? ~stretched_q : stretched_q;
  assign above_position = {ProductBits{1'b1}} << PositionBits - 1 << {exponent_q[1], 2'd0};

  always_ff @(posedge clk_i) begin
    // Cycle 0
    wide_q        <= wide_i;
    multiplier_q  <= direct ? 16'sd1 : multiplier_i;
    exponent_q[0] <= direct ? '0 : exponent_i;
    factor_q      <= direct ? WideBits'(multiplier_i) <<< {exponent_i[1:0], 2'd0} : wide_i;
    // 1
    stretched_q   <= wide_q * multiplier_q;
    exponent_q[1] <= exponent_q[0];
    // 2
    shifted_q     <= (PositionBits - 1)'(stretched_q >>> {exponent_q[1], 2'd0});
    beyond_q      <= (magnitude & above_position) != '0;
    negative_q    <= stretched_q[ProductBits-1];
    // 3: zero lies in the middle of the table
    position_q    <= beyond_q ? {PositionBits{!negative_q}} : {!negative_q, shifted_q};
    // 6
    rise_low_q    <= rise(segment.slope, fraction[HalfFraction-1:0]);
    rise_high_q   <= rise(segment.slope, fraction[FractionBits-1:HalfFraction]);
    value_q[0]    <= segment.value;
    // 7
    rise_q        <= rise_low_q + (rise_high_q <<< HalfFraction) + (1 << FractionBits - 1);
    value_q[1]    <= value_q[0];
    // 8
    word_q        <= multiplies ? residual : value_q[1] + 16'(rise_q >>> FractionBits);
    // 9
    product_q     <= factor * word_q + (1 << ProductShift - 1);
    // 10
    output_q      <= (passes ? OutputBits'(late_factor) : OutputBits'(product_q >>> ProductShift))
        + OutputBits'(zero_point_i);
    // 11
    if (output_q < OutputBits'(low_i)) result_o <= low_i;
    else result_o <= output_q > OutputBits'(high_i) ? high_i : LimitBits'(output_q);
  end

  cnna_delay #(.Cycles(Protection != 0 ? 4 : 0)) u_looks_up (
      .clk_i, .data_i(valid_i && gate_i inside {GateGated, GateDirect}), .data_o(looks_up)
  );
  cnna_delay_check #(.Width(WideBits), .Cycles(9), .Protection(Protection)) u_factor_check (
      .clk_i, .valid_i(1'b1), .data_i(factor_q), .late_i(late_factor), .alarm_o(alarms[1])
  );
  cnna_delay_check #(.Width(1 + 16), .Cycles(8), .Protection(Protection)) u_residual_check (
      .clk_i, .valid_i, .data_i({gate_i == GateProduct, residual_i}),
      .late_i({multiplies, residual}), .alarm_o(alarms[2])
  );
  cnna_delay_check #(.Width(16), .Cycles(2), .Protection(Protection)) u_value_check (
      .clk_i, .valid_i(1'b1), .data_i(segment.value), .late_i(value_q[1]), .alarm_o(alarms[3])
  );
endmodule
