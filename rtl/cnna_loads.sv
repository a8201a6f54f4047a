// Asks for what fills the activation slots: a LOAD's pad words if it has any, and then its box.
module cnna_loads
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int WordShift = 1  // a word has 2**WordShift beats
) (
    input  logic  clk_i,
    input  logic  rst_i,
    input  logic  push_i,
    input  load_t load_i,
    output logic  room_o,
    input  logic  fence_passed_i,
    output logic  box_valid_o,
    output box_t  box_o,
    output logic  box_goes_on_o,  // the next box belongs to the same slot
    input  logic  box_done_i
);
  load_t load;
  logic padded_q;

  cnna_fenced_queue #(.Width($bits(load_t))) u_queue (
      .clk_i, .rst_i, .push_i, .instruction_i(load_i), .room_o, .fence_passed_i,
      .valid_o(box_valid_o), .instruction_o(load), .pop_i(box_done_i && !box_goes_on_o)
  );

  assign box_goes_on_o = load.pad_words && !padded_q;

  always_ff @(posedge clk_i) begin
    if (box_done_i) padded_q <= box_goes_on_o;
    if (rst_i) padded_q <= 1'b0;
  end

  always_comb begin
    box_o = '{
        address: address_t'(load.source),
        beats_m1: to_beats_m1(32'(load.columns_m1), WordShift),
        rows_m1: load.rows_m1,
        planes_m1: load.planes_m1,
        row_stride: load.row_stride,
        plane_stride: load.plane_stride
    };
    if (box_goes_on_o) begin
      box_o.address   = address_t'(load.padding);
      box_o.beats_m1  = to_beats_m1(32'(load.planes_m1), WordShift);
      box_o.rows_m1   = '0;
      box_o.planes_m1 = '0;
    end
  end

  logic unused_fields;
  assign unused_fields = ^load;
endmodule
