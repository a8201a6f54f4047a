// Asks for what the drain reads from DRAM, in the order of use: a STORE's table if it loads one,
// and for each plane its channel records, then its residual if there is one.
// With Fusion, a residual in DRAM first waits for its ticket, and one on chip goes to the
// scratchpad.
module cnna_operands
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int InLanes    = 16,
    parameter int WordBits   = 16,
    parameter int DataBits   = 128,
    parameter int Gating     = 1,
    parameter int Fusion     = 0,
    parameter int Protection = 0
) (
    input  logic         clk_i,
    input  logic         rst_i,
    output logic         alarm_o,
    input  logic         push_i,
    input  store_t       store_i,
    input  ticket_t      ticket_i,
    output logic         room_o,
    input  logic         fence_passed_i,
    input  store_count_t completed_i,  // in DRAM
    output logic         box_valid_o,
    output box_t         box_o,
    input  logic         box_done_i,
    output logic         chip_push_o,
    output chip_box_t    chip_box_o,
    input  logic         chip_room_i
);
  localparam int WordShift = $clog2(InLanes * WordBits / DataBits);
  localparam int RecordBeats = InLanes * ChannelBits / DataBits;
  localparam int TableBeats = TableSegments * SegmentRecordBits / DataBits;
  // A queue's parity would keep synthesis from dropping the other fields.
  localparam store_t Read = '{
      opcode: '1, add_residual: '1, columns_m1: '1, rows_m1: '1, planes_m1: '1,
      channels: AddressMask, residual: Fusion != 0 ? '1 : AddressMask, row_stride: '1,
      plane_stride: '1, load_table: '1, residual_on_chip: '1,
      segments: Gating != 0 ? AddressMask : '0, default: '0
  };

  store_t store;
  ticket_t ticket;
  address_t channels_q, residual_q;
  logic valid, load, pop, started_q, last_plane, at_table_q, at_residual_q, ends_plane, from_dram;

  logic [1:0] alarms;
  assign alarm_o = alarms != '0;

  cnna_fenced_queue #(.Width($bits(ticket_t) + $bits(store_t)), .Protection(Protection)) u_queue (
      .clk_i, .rst_i, .push_i, .room_o, .fence_passed_i,
      .instruction_i({Fusion != 0 ? ticket_i : '0, store_i & Read}),
      .valid_o(valid), .instruction_o({ticket, store}), .pop_i(pop), .alarm_o(alarms[0])
  );
  cnna_nest #(.Levels(1)) u_planes (
      .clk_i, .load_i(load), .counts_m1_i(store.planes_m1), .step_i(ends_plane),
      .at_end_o(last_plane)
  );

  assign ends_plane = box_done_i && !at_table_q && (at_residual_q || !from_dram);
  assign pop = ends_plane && last_plane;

  if (Fusion != 0) begin : g_fusion
    localparam int ByteShift = $clog2(InLanes * WordBits / 8);
    logic waited;

    cnna_wait u_wait (
        .clk_i, .valid_i(valid), .ticket_i(ticket), .completed_i, .pop_i(pop), .over_o(waited)
    );

    assign from_dram = store.add_residual && !store.residual_on_chip;
    assign load = valid && !started_q && chip_room_i;
    assign box_valid_o = started_q && (!at_residual_q || waited);
    assign chip_push_o = load && store.add_residual && store.residual_on_chip;
    assign chip_box_o = '{
        ticket: ticket,
        rings: rings_at(place_t'(store.residual), store.row_stride, ByteShift),
        columns_m1: store.columns_m1,
        rows_m1: store.rows_m1,
        planes_m1: store.planes_m1
    };
  end else begin : g_dram_only
    assign from_dram = store.add_residual;
    assign load = valid && !started_q;
    assign box_valid_o = started_q;
    assign {chip_push_o, chip_box_o} = '0;

    logic unused_inputs;
    assign unused_inputs = ^{ticket, completed_i, chip_room_i};
  end

  always_ff @(posedge clk_i) begin
    if (box_done_i) {at_table_q, at_residual_q} <= {1'b0, !ends_plane && !at_table_q};
    if (load) begin
      at_table_q <= Gating != 0 && store.load_table;
      started_q  <= 1'b1;
      channels_q <= address_t'(store.channels);
      residual_q <= address_t'(store.residual);
    end else if (ends_plane) begin
      started_q  <= !last_plane;
      channels_q <= channels_q + address_t'(InLanes * ChannelBits / 8);
      residual_q <= residual_q + address_t'(store.plane_stride);
    end
    if (rst_i) {started_q, at_residual_q} <= '0;
  end

  always_comb begin
    box_o = row_of_beats(channels_q, 32'(RecordBeats - 1));
    box_o.row_stride = store.row_stride;
    if (at_table_q) begin
      box_o.address  = address_t'(store.segments);
      box_o.beats_m1 = 32'(TableBeats - 1);
    end else if (at_residual_q) begin
      box_o.address  = residual_q;
      box_o.beats_m1 = to_beats_m1(32'(store.columns_m1), WordShift);
      box_o.rows_m1  = store.rows_m1;
    end
  end

  cnna_hold_check #(.Width(2 * AddressBits), .Protection(Protection)) u_addresses_check (
      .clk_i, .changes_i(load || ends_plane), .value_i({channels_q, residual_q}),
      .alarm_o(alarms[1])
  );

  logic unused_fields;
  assign unused_fields = ^store;
endmodule
