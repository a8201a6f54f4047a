// Asks for what fills the activation slots: a LOAD's pad words or levels, if any, and its box.
// With Fusion, a box in DRAM first waits for its ticket, and one on chip goes to the scratchpad at
// once. `fill_o` then tells the slots which of the two streams to take from.
module cnna_loads
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int WordBits    = 16,
    parameter int WordShift   = 1,  // a word has 2**WordShift beats
    parameter int DataBits    = 128,
    parameter int Fusion      = 0,
    parameter bit ReadsPixels = 1'b0,
    parameter int Protection  = 0
) (
    input  logic         clk_i,
    input  logic         rst_i,
    output logic         alarm_o,
    input  logic         push_i,
    input  load_t        load_i,
    input  ticket_t      ticket_i,
    output logic         room_o,
    input  logic         fence_passed_i,
    input  store_count_t completed_i,    // in DRAM
    output logic         box_valid_o,
    output box_t         box_o,
    output logic         box_goes_on_o,  // the next box belongs to the same slot
    input  logic         box_done_i,
    output logic         chip_push_o,
    output chip_box_t    chip_box_o,
    output fill_t        fill_o,
    input  logic         fill_done_i
);
  localparam int ByteShift = WordShift + $clog2(DataBits / 8);
  localparam int LevelBeats = PixelLevels * PixelBytes * WordBits / DataBits;
  // A queue's parity would keep synthesis from dropping the other fields.
  localparam load_t Read = '{
      opcode: '1, columns_m1: '1, rows_m1: '1, planes_m1: '1, pad_words: '1, on_chip: '1,
      pixels: '1, load_levels: '1, source: Fusion != 0 ? '1 : AddressMask, row_stride: '1,
      plane_stride: '1, padding: AddressMask, row_beats_m1: ReadsPixels ? '1 : '0, default: '0
  };

  load_t load;
  ticket_t ticket;
  logic valid, pop, on_chip, pixels, at_pads, padded_q;

  logic [1:0] alarms;
  assign alarm_o = alarms != '0;

  cnna_fenced_queue #(.Width($bits(ticket_t) + $bits(load_t)), .Protection(Protection)) u_queue (
      .clk_i, .rst_i, .push_i, .room_o, .fence_passed_i,
      .instruction_i({Fusion != 0 ? ticket_i : '0, load_i & Read}),
      .valid_o(valid), .instruction_o({ticket, load}), .pop_i(pop), .alarm_o(alarms[0])
  );

  assign on_chip = Fusion != 0 && load.on_chip;
  assign pixels = ReadsPixels && load.pixels;
  assign at_pads = (pixels ? load.load_levels : load.pad_words) && !padded_q;
  assign box_goes_on_o = at_pads && !on_chip;

  always_ff @(posedge clk_i) begin
    if (box_done_i) padded_q <= box_goes_on_o;
    if (rst_i) padded_q <= 1'b0;
  end

  always_comb begin
    box_o = '{
        address: address_t'(load.source),
        beats_m1: pixels ? 32'(load.row_beats_m1) : to_beats_m1(32'(load.columns_m1), WordShift),
        rows_m1: load.rows_m1,
        planes_m1: load.planes_m1,
        row_stride: load.row_stride,
        plane_stride: load.plane_stride
    };
    if (at_pads) begin
      box_o.address   = address_t'(load.padding);
      box_o.beats_m1  = pixels ? LevelBeats - 1 : to_beats_m1(32'(load.planes_m1), WordShift);
      box_o.rows_m1   = '0;
      box_o.planes_m1 = '0;
    end
  end

  if (Fusion != 0) begin : g_fusion
    logic fill_room, starts, started_q, waited;

    // The entry goes first, since the pad words may be more than the reader's FIFO holds.
    cnna_fifo #(.Width(2), .Depth(QueueDepth), .Protection(Protection)) u_fills (
        .clk_i, .rst_i, .push_i(starts), .data_i({load.pad_words || !on_chip, on_chip}),
        .room_o(fill_room), .valid_o(fill_o.valid), .data_o({fill_o.has_beats, fill_o.has_copy}),
        .pop_i(fill_done_i), .alarm_o(alarms[1])
    );
    cnna_wait u_wait (
        .clk_i, .valid_i(valid), .ticket_i(ticket), .completed_i, .pop_i(pop), .over_o(waited)
    );

    assign starts = valid && !started_q && fill_room;
    assign box_valid_o = started_q && (at_pads || (!on_chip && waited));
    assign pop = (box_done_i && !box_goes_on_o) || (started_q && on_chip && !load.pad_words);
    assign chip_push_o = starts && on_chip;
    assign chip_box_o = '{
        ticket: ticket,
        rings: rings_at(place_t'(load.source), load.row_stride, ByteShift),
        columns_m1: load.columns_m1,
        rows_m1: load.rows_m1,
        planes_m1: load.planes_m1
    };

    always_ff @(posedge clk_i) started_q <= !rst_i && (starts || (started_q && !pop));
  end else begin : g_dram_only
    assign box_valid_o = valid;
    assign pop = box_done_i && !box_goes_on_o;
    assign {chip_push_o, chip_box_o, fill_o, alarms[1]} = '0;

    logic unused_inputs;
    assign unused_inputs = ^{ticket, completed_i, fill_done_i};
  end

  logic unused_fields;
  assign unused_fields = ^load;
endmodule
