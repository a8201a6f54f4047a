// Everything between the streams of activations and weights and the accumulators' read port.
// It owns the timing that lines pixels, padding, weights and sums up with each other.
module cnna_compute
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int WordBits          = 16,
    parameter int SumBits           = 48,
    parameter int InLanes           = 16,
    parameter int OutLanes          = 16,
    parameter int ProductsPerDsp    = 1,
    parameter int Pairing           = 0,
    parameter int Pixels            = 1,
    parameter int Uram              = 0,
    parameter int SlotWords         = 4096,
    parameter int AccumulatorPixels = 512,
    parameter int MapBits           = 128,
    parameter int WeightBits        = 128,
    parameter int Fusion            = 0,
    parameter int Taps              = 1,
    parameter int Protection        = 0
) (
    input  logic                                 clk_i,
    input  logic                                 fast_clk_i,
    input  logic                                 rst_i,
    output logic                                 alarm_o,
    input  logic                                 push_i,
    input  compute_t                             compute_i,
    output logic                                 room_o,
    input  logic                                 map_valid_i,
    input  logic [                  MapBits-1:0] map_i,
    input  logic                                 map_last_i,
    output logic                                 map_pop_o,
    input  fill_t                                fill_i,
    output logic                                 fill_done_o,
    output logic                                 copy_wanted_o,
    input  logic                                 copy_valid_i,
    input  logic [         InLanes*WordBits-1:0] copy_i,
    input  logic                                 copy_last_i,
    input  logic                                 copy_spoiled_i,
    input  logic                                 weights_valid_i,
    input  logic [               WeightBits-1:0] weights_i,
    output logic                                 weights_pop_o,
    output logic                                 slot_finished_o,
    input  logic                                 slot_freed_i,
    input  logic                                 drain_i,
    input  logic                                 drain_slot_i,
    input  logic [$clog2(AccumulatorPixels)-1:0] drain_index_i,
    output logic [                  SumBits-1:0] totals_o[OutLanes],
    output activity_t                            activity_o,
    output logic                                 ends_slot_o  // with its last cycle's activity
);
  localparam int StripLanes = WeightBits / WordBits;
  localparam int Strips = OutLanes / StripLanes;
  localparam int Buses = weight_buses(WordBits, Strips);
  localparam int BufferCycles = 3;
  localparam int ToArrayCycles = BufferCycles + 1;  // then the padding goes in
  localparam int ChainRows = chain_rows(InLanes, ProductsPerDsp, Pairing);
  localparam int ArrayCycles = array_cycles(ChainRows, ProductsPerDsp, Pairing, Pixels);
  // The loader starts a cycle after the swap is issued, and the array registers what it writes.
  localparam int ToWriteCycles = ToArrayCycles - 2 + write_cycles(ChainRows, Pairing, Pixels);
  localparam int AccumulatorLead = 4;
  // A queue's parity would keep synthesis from dropping the fields that its unit does not read.
  localparam compute_t Unread = '{opcode: '1, weights: '1, weight_beats_m1: '1, default: '0};

  compute_t compute;
  pixel_t pixel, pixel_at_accumulators;
  logic [15:0] index[Pixels];
  padding_t padding;
  logic [Pixels-1:0] outside;
  logic valid, pop, filled, frees, swap, tapped, wants_weights, weights_loaded, takes_weights;

  logic [6:0] alarms;
  assign alarm_o = Protection != 0 && alarms != '0;

  cnna_fifo #(.Width($bits(compute_t)), .Depth(QueueDepth), .Protection(Protection)) u_queue (
      .clk_i, .rst_i, .push_i, .data_i(compute_i & ~Unread), .room_o,
      .valid_o(valid), .data_o(compute), .pop_i(pop), .alarm_o(alarms[0])
  );

  cnna_sequencer #(.Pixels(Pixels), .Taps(Taps), .Protection(Protection)) u_sequencer (
      .clk_i, .rst_i,
      .valid_i             (valid),
      .compute_i           (compute),
      .pop_o               (pop),
      .activations_filled_i(filled),
      .accumulators_freed_i(slot_freed_i),
      .wants_weights_o     (wants_weights),
      .weights_loaded_i    (weights_loaded),
      .takes_weights_o     (takes_weights),
      .pixel_o             (pixel),
      .index_o             (index),
      .swap_o              (swap),
      .tapped_o            (tapped),
      .frees_activations_o (frees),
      .padding_o           (padding),
      .outside_o           (outside),
      .activity_o, .alarm_o(alarms[1])
  );
  assign ends_slot_o = Fusion != 0 && pixel.valid && pixel.finishes_slot;

  logic [InLanes*WordBits-1:0] word[Pixels];
  logic [InLanes-1:0][WordBits-1:0] values[Pixels], values_q[Pixels], tapped_q[Pixels];
  logic [Pixels-1:0] discards, takes_pad_value;
  logic [WordBits-1:0] pad_value, pad_value_at_word;
  logic pads_from_slot_q, swap_at_array, tapped_at_word;

  assign pad_value = pixel.maximum ? {1'b1, (WordBits - 1)'(0)} : WordBits'($signed(padding.value));
  assign discards = pads_from_slot_q ? '0 : outside;

  cnna_activations #(
      .WordBits(InLanes * WordBits), .DataBits(MapBits), .SlotWords(SlotWords), .Pixels(Pixels),
      .Uram(Uram), .Fusion(Fusion), .Protection(Protection)
  ) u_activations (
      .clk_i, .rst_i, .fill_i, .fill_done_o, .copy_wanted_o, .copy_valid_i, .copy_i, .copy_last_i,
      .beat_valid_i(map_valid_i), .beat_i(map_i), .beat_last_i(map_last_i), .beat_pop_o(map_pop_o),
      .filled_o(filled), .read_i(pixel.valid), .read_index_i(index), .free_i(frees), .word_o(word),
      .pad_index_i(padding.index), .pads_i(pads_from_slot_q ? outside : '0),
      .discards_i(discards), .copy_spoiled_i, .alarm_o(alarms[2])
  );
  cnna_delay #(.Width(Pixels), .Cycles(BufferCycles - 1)) u_padding (
      .clk_i, .data_i(discards), .data_o(takes_pad_value)
  );
  cnna_delay #(.Width(WordBits), .Cycles(BufferCycles)) u_pad_value (
      .clk_i, .data_i(pad_value), .data_o(pad_value_at_word)
  );
  cnna_delay #(.Cycles(ToArrayCycles)) u_swap (.clk_i, .data_i(swap), .data_o(swap_at_array));
  cnna_delay #(.Cycles(BufferCycles)) u_tapped (.clk_i, .data_i(tapped), .data_o(tapped_at_word));

  for (genvar p = 0; p < Pixels; p++) begin : g_pixel
    assign values[p] = takes_pad_value[p] ? {InLanes{pad_value_at_word}} : word[p];
  end

  always_ff @(posedge clk_i) begin
    pads_from_slot_q <= padding.from_slot;
    for (int p = 0; p < Pixels; p++) begin
      values_q[p] <= Taps > 1 && tapped_at_word ? '0 : values[p];
      tapped_q[p] <= Taps > 1 && tapped_at_word ? values[p] : '0;
    end
  end

  logic [InLanes-1:0] row, row_at_array;
  logic [Strips-1:0] strips, strips_at_array;
  logic [WeightBits-1:0] weights, late_weights;
  logic [StripLanes-1:0][WordBits-1:0] weights_at_array[Buses];
  pieces_t pieces, late_pieces;

  cnna_weight_loader #(
      .WordBits(WordBits), .InLanes(InLanes), .OutLanes(OutLanes), .DataBits(WeightBits),
      .Taps(Taps), .Packed(ProductsPerDsp == 2)
  ) u_weight_loader (
      .clk_i, .rst_i,
      .wanted_i(wants_weights), .diagonal_i(compute.diagonal), .taps_m1_i(compute.taps_m1),
      .bytes_i(compute.weight_bits[3]), .nibbles_i(compute.weight_bits[2]),
      .loaded_o(weights_loaded), .taken_i(takes_weights),
      .beat_valid_i(weights_valid_i), .beat_i(weights_i), .beat_pop_o(weights_pop_o),
      .row_o(row), .strips_o(strips), .pieces_o(pieces), .weights_o(weights)
  );
  cnna_delay #(.Width(InLanes + Strips), .Cycles(ToWriteCycles)) u_write (
      .clk_i, .data_i({row, strips}), .data_o({row_at_array, strips_at_array})
  );
  cnna_delay #(.Width($bits(pieces_t) + WeightBits), .Cycles(ToWriteCycles - 1)) u_weights (
      .clk_i, .data_i({pieces, weights}), .data_o({late_pieces, late_weights})
  );
  cnna_widen #(.WordBits(WordBits), .StripLanes(StripLanes), .Buses(Buses)) u_widen (
      .clk_i, .beat_i(late_weights), .pieces_i(late_pieces), .weights_o(weights_at_array)
  );

  logic [SumBits-1:0] sums[Pixels*OutLanes];

  cnna_array #(
      .WordBits(WordBits), .SumBits(SumBits), .ProductsPerDsp(ProductsPerDsp),
      .InLanes(InLanes), .OutLanes(OutLanes), .StripLanes(StripLanes), .Pairing(Pairing),
      .Pixels(Pixels), .Taps(Taps)
  ) u_array (
      .clk_i, .fast_clk_i, .rst_i,
      .write_row_i(row_at_array), .write_strips_i(strips_at_array), .weights_i(weights_at_array),
      .swap_i(swap_at_array), .values_i(values_q), .tapped_i(tapped_q), .sums_o(sums)
  );

  cnna_delay #(
      .Width($bits(pixel_t)), .Cycles(ToArrayCycles + ArrayCycles - AccumulatorLead)
  ) u_pixel (
      .clk_i, .data_i(pixel), .data_o(pixel_at_accumulators)
  );

  cnna_accumulators #(
      .WordBits(WordBits), .SumBits(SumBits), .InLanes(InLanes), .OutLanes(OutLanes),
      .Pixels(Pixels), .SlotPixels(AccumulatorPixels), .Protection(Protection)
  ) u_accumulators (
      .clk_i, .rst_i,
      .pixel_i(pixel_at_accumulators), .sums_i(sums), .finished_o(slot_finished_o),
      .drain_i, .drain_slot_i, .drain_index_i, .totals_o, .alarm_o(alarms[3])
  );

  cnna_delay_check #(
      .Width($bits(pieces_t) + WeightBits), .Cycles(ToWriteCycles - 1), .Protection(Protection)
  ) u_weights_check (
      .clk_i, .valid_i(strips != '0), .data_i({pieces, weights}),
      .late_i({late_pieces, late_weights}), .alarm_o(alarms[4])
  );
  cnna_delay_check #(
      .Width($bits(pixel_t)), .Cycles(ToArrayCycles + ArrayCycles - AccumulatorLead),
      .Protection(Protection)
  ) u_pixel_check (
      .clk_i, .valid_i(1'b1), .data_i(pixel), .late_i(pixel_at_accumulators), .alarm_o(alarms[5])
  );

  if (Protection == FullProtection) begin : g_checked
    logic valid_at_word;

    cnna_delay #(.Cycles(BufferCycles)) u_valid (
        .clk_i, .data_i(pixel.valid), .data_o(valid_at_word)
    );
    cnna_array_check #(
        .WordBits(WordBits), .SumBits(SumBits), .ProductsPerDsp(ProductsPerDsp),
        .InLanes(InLanes), .OutLanes(OutLanes), .StripLanes(StripLanes), .Pairing(Pairing),
        .Pixels(Pixels), .Taps(Taps)
    ) u_array_check (
        .clk_i, .rst_i,
        .write_row_i(row_at_array), .write_strips_i(strips_at_array), .weights_i(weights_at_array),
        .swap_i(swap_at_array), .valid_i(valid_at_word), .tapped_i(tapped_at_word),
        .values_i(values), .sums_i(sums), .alarm_o(alarms[6])
    );
  end else begin : g_unchecked
    assign alarms[6] = 1'b0;
  end
endmodule
