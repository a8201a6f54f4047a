// Reads each COMPUTE's weights, as far ahead of the array as the FIFOs allow. With two ports, the
// weights lie in two halves, one after the other. Each port reads one of them, and a beat of each
// makes a beat of the stream, the first half's in its lower lanes.
module cnna_weight_ports
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int Ports      = 1,
    parameter int PortBits   = 128,
    parameter int BurstBeats = 16,
    parameter int Protection = 0
) (
    input  logic                           clk_i,
    input  logic                           rst_i,
    output logic                           alarm_o,
    input  logic                           halt_i,
    output logic                           quiet_o,
    input  logic                           push_i,
    input  compute_t                       compute_i,
    output logic                           room_o,
    output burst_t [Ports-1:0]             ar_o,
    input  logic [Ports-1:0]               arready_i,
    input  logic [Ports-1:0]               rvalid_i,
    input  logic [Ports-1:0][PortBits-1:0] rdata_i,
    input  logic [Ports-1:0]               rlast_i,
    output logic                           valid_o,
    output logic [Ports-1:0][PortBits-1:0] data_o,
    input  logic                           pop_i
);
  localparam int BeatShift = $clog2(PortBits / 8);
  localparam int LengthBits = $bits(compute_i.weight_beats_m1);

  logic [Ports-1:0] quiet, room, valid;
  logic [Ports-1:0][1:0] alarms;

  assign alarm_o = alarms != '0;
  assign quiet_o = &quiet;
  assign room_o  = &room;
  assign valid_o = &valid;

  for (genvar k = 0; k < Ports; k++) begin : g_port
    address_t offset, address;
    logic [LengthBits-1:0] beats_m1;
    logic box_valid, box_done, unused_last;

    assign offset = k == 0 ? '0 : address_t'(compute_i.weight_beats_m1) + 1 << BeatShift;

    cnna_fifo #(
        .Width(AddressBits + LengthBits), .Depth(QueueDepth), .Protection(Protection)
    ) u_queue (
        .clk_i, .rst_i, .push_i, .room_o(room[k]),
        .data_i({address_t'(compute_i.weights) + offset, compute_i.weight_beats_m1}),
        .valid_o(box_valid), .data_o({address, beats_m1}), .pop_i(box_done), .alarm_o(alarms[k][0])
    );
    cnna_reader #(
        .DataBits(PortBits), .BurstBeats(BurstBeats), .FifoBeats(WeightFifoBeats),
        .Protection(Protection)
    ) u_reader (
        .clk_i, .rst_i, .halt_i, .quiet_o(quiet[k]),
        .box_valid_i(box_valid), .box_i(row_of_beats(address, 32'(beats_m1))),
        .box_goes_on_i(1'b0), .box_done_o(box_done),
        .ar_o(ar_o[k]), .arready_i(arready_i[k]), .rvalid_i(rvalid_i[k]), .rdata_i(rdata_i[k]),
        .rlast_i(rlast_i[k]), .valid_o(valid[k]), .data_o(data_o[k]), .last_o(unused_last), .pop_i,
        .alarm_o(alarms[k][1])
    );
  end

  logic unused_fields;
  assign unused_fields = ^compute_i;
endmodule
