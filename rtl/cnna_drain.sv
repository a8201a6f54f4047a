// Turns a finished accumulator slot into beats for the store unit: rescale, gate, then pool. It has
// as many lanes as a beat holds. From the operand stream it first takes a table, if the STORE loads
// one, and then each plane's channel records before that plane. A read is issued only when its
// residual is there and its result has a place in the store unit's FIFO, so the pipeline never
// stalls.
// With Fusion, results and residuals may be the scratchpad's instead. A MARK takes its places in
// the FIFO and goes down the pipeline like results. It has no operands for a FENCE to hold back, so
// this unit's queue is then fenced too.
module cnna_drain
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int WordBits          = 16,
    parameter int SumBits           = 48,
    parameter int InLanes           = 16,
    parameter int OutLanes          = 16,
    parameter int AccumulatorPixels = 512,
    parameter int DataBits          = 128,
    parameter int Gating            = 1,
    parameter int Fusion            = 0,
    parameter int ScratchpadWords   = 0,
    parameter int Protection        = 0,
    localparam int IndexBits = $clog2(AccumulatorPixels),
    localparam int ChipBits = InLanes * WordBits
) (
    input  logic                 clk_i,
    input  logic                 rst_i,
    output logic                 alarm_o,
    input  logic                 push_i,
    input  store_t               store_i,
    output logic                 room_o,
    input  logic                 fence_passed_i,
    input  logic                 operand_valid_i,
    input  logic [ DataBits-1:0] operand_i,
    output logic                 operand_pop_o,
    input  logic                 residual_valid_i,
    input  logic [ ChipBits-1:0] residual_i,
    output logic                 residual_pop_o,
    input  logic                 slot_finished_i,
    output logic                 slot_freed_o,
    output logic                 read_o,
    output logic                 read_slot_o,
    output logic [IndexBits-1:0] read_index_o,
    input  logic [  SumBits-1:0] totals_i[OutLanes],
    input  logic                 has_place_i,
    output logic                 takes_place_o,
    output logic                 beat_valid_o,
    output logic [ DataBits-1:0] beat_o,
    // These three are in step with the beats.
    output chip_write_t          chip_write_o,
    output logic                 mark_beat_o,
    output logic                 retires_o
);
  localparam int Lanes = DataBits / WordBits;
  localparam int Parts = InLanes / Lanes;  // beats in a word
  localparam int Slices = OutLanes / Lanes;  // beats in a group
  localparam int RecordWords = ChannelBits / WordBits;
  localparam int PartBits = index_bits(Parts);
  localparam int SliceBits = index_bits(Slices);
  localparam int SegmentBits = $clog2(TableSegments);
  localparam int BeatSegments = DataBits / SegmentRecordBits;
  // From issue: the RAM's index and its two stages, and then the cycles that cnna_rescale and
  // cnna_gate state.
  localparam int ToTotalsCycles = 3;
  localparam int ToChannelCycles = ToTotalsCycles - 1;
  localparam int RescaleCycles = 10;
  localparam int ToTableCycles = ToChannelCycles + RescaleCycles + 4;
  localparam int GateZeroPointCycles = RescaleCycles + 10;
  localparam int ToLimitsCycles = ToChannelCycles + RescaleCycles + Gating * 12 - 1;

  // A queue's parity would keep synthesis from dropping the fields that its unit does not read.
  localparam store_t Unread = '{
      segments: '1, unused_427: '1, after: '1, plane_stride: '1, residual: '1, channels: '1,
      unused_58: '1, target: Fusion != 0 ? '0 : '1, row_stride: Fusion != 0 ? '0 : '1,
      group_step: '1 << IndexBits, row_step: '1 << IndexBits, pool_row_step: '1 << IndexBits,
      default: '0
  };

  typedef enum logic [1:0] {Idle, Table, Channels, Pixels} state_e;
  state_e state_q;

  store_t store;
  logic valid, has_slot, slot_q, takes_channel, issue, ends_window, ends_plane, last_plane, pop;
  logic starts_window_q, ends_channels, takes_segment, ends_beat, frees, has_residual, makes_beat;
  logic to_chip, from_chip, keeps, is_mark, marks, ends_mark;
  logic [SegmentBits-1:0] segment_q;
  logic [4:0] at_end;
  logic [PartBits-1:0] part_q;
  logic [SliceBits-1:0] first_slice_q;
  logic [RecordWords-1:0] record_word_q;  // one-hot
  logic [IndexBits-1:0] group_q, index;

  logic [6:0] alarms;
  logic [Lanes-1:0][5:0] lane_alarms;
  assign alarm_o = Protection != 0 && {alarms, lane_alarms} != '0;

  if (Fusion != 0) begin : g_fusion
    localparam int ChipIndexBits = $clog2(ScratchpadWords);
    localparam int ByteShift = $clog2(ChipBits / 8);
    logic [$clog2(ReportBits/DataBits)-1:0] mark_beat_q;
    logic [ChipIndexBits-1:0] chip_index, late_index;

    cnna_fenced_queue #(.Width($bits(store_t)), .Protection(Protection)) u_queue (
        .clk_i, .rst_i, .push_i, .instruction_i(store_i & ~Unread), .room_o, .fence_passed_i,
        .valid_o(valid), .instruction_o(store), .pop_i(pop || ends_mark), .alarm_o(alarms[0])
    );
    cnna_ring #(.Words(ScratchpadWords)) u_target (
        .clk_i, .load_i(state_q == Idle), .step_i(issue && &at_end[2:0]), .at_end_i(at_end[4:3]),
        .rings_i(rings_at(place_t'(store.target), store.row_stride, ByteShift)),
        .index_o(chip_index)
    );
    cnna_delay #(.Width(5 + ChipIndexBits), .Cycles(ToLimitsCycles + 2)) u_writes (
        .clk_i,
        .data_i({makes_beat && to_chip, at_end[2], pop && to_chip, chip_index, marks, frees}),
        .data_o({
          chip_write_o.valid, chip_write_o.ends_word, chip_write_o.ends_store, late_index,
          mark_beat_o, retires_o
        })
    );

    cnna_delay_check #(
        .Width(5 + ChipIndexBits), .Cycles(ToLimitsCycles + 2), .Protection(Protection)
    ) u_writes_check (
        .clk_i, .valid_i(1'b1),
        .data_i({makes_beat && to_chip, at_end[2], pop && to_chip, chip_index, marks, frees}),
        .late_i({
          chip_write_o.valid, chip_write_o.ends_word, chip_write_o.ends_store, late_index,
          mark_beat_o, retires_o
        }),
        .alarm_o(alarms[2])
    );

    assign chip_write_o.index = PlaceBits'(late_index);
    assign {to_chip, from_chip, keeps} = {store.on_chip, store.residual_on_chip, store.keep};
    assign is_mark = store.opcode == OpMark;
    assign marks = valid && is_mark && has_place_i;
    assign ends_mark = marks && &mark_beat_q;

    always_ff @(posedge clk_i) begin
      if (marks) mark_beat_q <= mark_beat_q + 1'b1;
      if (rst_i) mark_beat_q <= '0;
    end
  end else begin : g_dram_only
    cnna_fifo #(.Width($bits(store_t)), .Depth(QueueDepth), .Protection(Protection)) u_queue (
        .clk_i, .rst_i, .push_i, .data_i(store_i & ~Unread), .room_o,
        .valid_o(valid), .data_o(store), .pop_i(pop), .alarm_o(alarms[0])
    );
    assign {to_chip, from_chip, keeps, is_mark, marks, ends_mark} = '0;
    assign {chip_write_o, mark_beat_o, retires_o, alarms[2]} = '0;

    logic unused_inputs;
    assign unused_inputs = ^{fence_passed_i, ends_mark, 32'(ScratchpadWords)};
  end

  cnna_tokens #(.Most(2)) u_finished (
      .clk_i, .rst_i, .give_i(slot_finished_i), .take_i(slot_freed_o), .any_o(has_slot)
  );
  cnna_nest #(.Levels(1)) u_planes (
      .clk_i, .load_i(state_q == Idle), .counts_m1_i(store.planes_m1), .step_i(ends_plane),
      .at_end_o(last_plane)
  );
  cnna_nest #(.Levels(5)) u_reads (
      .clk_i, .load_i(state_q == Channels), .step_i(issue), .at_end_o(at_end),
      .counts_m1_i({
        store.rows_m1, store.columns_m1, 16'(Parts - 1), 16'(store.pool_rows_m1),
        16'(store.pool_columns_m1)
      })
  );

  logic [IndexBits-1:0] column_step_q;

  cnna_stride #(.Levels(5), .Width(IndexBits), .Protection(Protection)) u_index (
      .clk_i, .load_i(state_q == Channels), .step_i(issue), .at_end_i(at_end),
      .start_i(group_q), .value_o(index),
      .strides_i({
        IndexBits'(store.row_step), column_step_q, IndexBits'(0), IndexBits'(store.pool_row_step),
        IndexBits'(1)
      }),
      .alarm_o(alarms[1])
  );

  assign takes_segment = Gating != 0 && state_q == Table && operand_valid_i;
  assign ends_beat = &(segment_q | ~SegmentBits'(BeatSegments - 1));
  assign takes_channel = state_q == Channels && operand_valid_i;
  assign ends_channels = takes_channel && record_word_q[RecordWords-1]
      && part_q == PartBits'(Parts - 1);
  assign has_residual = !store.add_residual || (from_chip ? residual_valid_i : operand_valid_i);
  assign issue = state_q == Pixels && has_slot && (has_place_i || to_chip) && has_residual;
  assign ends_window = &at_end[1:0];
  assign ends_plane = issue && &at_end;
  assign pop = ends_plane && last_plane;
  assign frees = pop && !store.upper && !keeps;
  assign operand_pop_o = (takes_segment && ends_beat) || takes_channel
      || (issue && store.add_residual && !from_chip);
  assign residual_pop_o = issue && store.add_residual && from_chip && at_end[2];
  assign makes_beat = issue && ends_window;
  assign takes_place_o = (makes_beat && !to_chip) || marks;

  always_ff @(posedge clk_i) begin
    if (state_q == Idle && valid && !is_mark) begin
      state_q       <= Gating != 0 && store.load_table ? Table : Channels;
      segment_q     <= '0;
      group_q       <= '0;
      first_slice_q <= '0;
      column_step_q <= IndexBits'(32'(store.pool_columns_m1) + 1);
    end
    if (takes_segment) segment_q <= segment_q + 1'b1;
    if (takes_segment && &segment_q) state_q <= Channels;
    if (takes_channel || makes_beat) part_q <= Parts > 1 ? part_q + 1'b1 : '0;
    if (takes_channel && part_q == PartBits'(Parts - 1)) begin
      record_word_q <= {record_word_q[RecordWords-2:0], record_word_q[RecordWords-1]};
    end
    if (ends_channels) state_q <= Pixels;
    if (issue) starts_window_q <= ends_window;
    if (ends_plane) begin
      state_q <= last_plane ? Idle : Channels;
      first_slice_q <= first_slice_q + SliceBits'(Parts);
      if (store.narrow || first_slice_q == SliceBits'(Slices - Parts)) begin
        first_slice_q <= '0;
        group_q       <= group_q + IndexBits'(store.group_step);
      end
    end
    slot_freed_o <= frees;
    if (frees) slot_q <= !slot_q;
    if (rst_i) begin
      state_q         <= Idle;
      record_word_q   <= RecordWords'(1);
      starts_window_q <= 1'b1;
      {part_q, slot_q, slot_freed_o} <= '0;
    end
  end

  // A cycle after issue, reads and channel records go in step, so one set of records is enough.
  logic [DataBits-1:0] operand_q;
  logic [RecordWords-1:0] write_word_q;
  logic [PartBits-1:0] record_q;
  logic adds_residual_q;

  always_ff @(posedge clk_i) begin
    read_o          <= issue;
    read_slot_o     <= slot_q;
    read_index_o    <= index;
    record_q        <= part_q;
    adds_residual_q <= store.add_residual;
    write_word_q    <= takes_channel ? record_word_q : '0;
    if (operand_pop_o) operand_q <= operand_i;
    if (issue && from_chip) operand_q <= residual_i[32'(part_q)%Parts*DataBits+:DataBits];
  end

  logic [SliceBits-1:0] slice;
  logic [LimitBits-1:0] low, high;
  logic result_starts, result_ends, result_upper;

  cnna_delay #(.Width(SliceBits), .Cycles(ToTotalsCycles)) u_slice (
      .clk_i, .data_i(first_slice_q | SliceBits'(part_q)), .data_o(slice)
  );
  cnna_delay #(.Width(2 * LimitBits), .Cycles(ToLimitsCycles)) u_limits (
      .clk_i, .data_i({store.low, store.high}), .data_o({low, high})
  );

  logic result_valid;
  cnna_delay #(.Width(4), .Cycles(ToLimitsCycles + 1)) u_window (
      .clk_i,
      .data_i({issue, starts_window_q, makes_beat && !to_chip, store.upper}),
      .data_o({result_valid, result_starts, result_ends, result_upper})
  );
  always_ff @(posedge clk_i) beat_valid_o <= result_ends;

  // A table is written as late as it is read, so that values on their way still find the old one.
  logic [BeatSegments-1:0][SegmentRecordBits-1:0] beat_segments;
  logic [SegmentBits-1:0] write_index;
  logic [$bits(gate_e)-1:0] channel_gate, gate;
  logic writes_segment;
  segment_t segment;

  assign beat_segments = operand_i;
  cnna_delay #(.Width(1 + SegmentBits + $bits(segment_t)), .Cycles(ToTableCycles)) u_segments (
      .clk_i,
      .data_i({
        takes_segment, segment_q, beat_segments[32'(segment_q)%BeatSegments][$bits(segment_t)-1:0]
      }),
      .data_o({writes_segment, write_index, segment})
  );
  cnna_delay #(.Width($bits(gate_e)), .Cycles(ToChannelCycles)) u_channel_gate (
      .clk_i, .data_i(store.gate), .data_o(channel_gate)
  );
  cnna_delay #(.Width($bits(gate_e)), .Cycles(RescaleCycles)) u_late_gate (
      .clk_i, .data_i(channel_gate), .data_o(gate)
  );

  logic valid_at_gate;
  cnna_delay #(.Cycles(Protection != 0 ? ToChannelCycles + RescaleCycles : 0)) u_valid (
      .clk_i, .data_i(issue), .data_o(valid_at_gate)
  );
  cnna_delay_check #(
      .Width(2 * LimitBits), .Cycles(ToLimitsCycles), .Protection(Protection)
  ) u_limits_check (
      .clk_i, .valid_i(issue), .data_i({store.low, store.high}), .late_i({low, high}),
      .alarm_o(alarms[3])
  );
  cnna_delay_check #(
      .Width(4), .Cycles(ToLimitsCycles + 1), .Protection(Protection)
  ) u_window_check (
      .clk_i, .valid_i(1'b1),
      .data_i({issue, starts_window_q, makes_beat && !to_chip, store.upper}),
      .late_i({result_valid, result_starts, result_ends, result_upper}), .alarm_o(alarms[4])
  );
  cnna_delay_check #(
      .Width(SegmentBits + $bits(segment_t)), .Cycles(ToTableCycles), .Protection(Protection)
  ) u_segments_check (
      .clk_i, .valid_i(takes_segment),
      .data_i({segment_q, beat_segments[32'(segment_q)%BeatSegments][$bits(segment_t)-1:0]}),
      .late_i({write_index, segment}), .alarm_o(alarms[5])
  );
  cnna_delay_check #(
      .Width($bits(gate_e)), .Cycles(ToChannelCycles + RescaleCycles), .Protection(Protection)
  ) u_gate_check (
      .clk_i, .valid_i(Gating != 0), .data_i(store.gate), .late_i(gate), .alarm_o(alarms[6])
  );

  for (genvar l = 0; l < Lanes; l++) begin : g_lane
    logic [ChannelBits-1:0] record;
    logic [SumBits-1:0] choices[2**SliceBits];
    logic signed [LimitBits-1:0] result;
    logic signed [WordBits-1:0] residual_q, word, maximum_q;

    for (genvar w = 0; w < RecordWords; w++) begin : g_record_word
      logic [WordBits-1:0] words[2**PartBits], word_q;
      always_ff @(posedge clk_i) begin
        if (read_o) word_q <= words[record_q];
        if (write_word_q[w]) words[record_q] <= operand_q[l*WordBits+:WordBits];
      end
      assign record[w*WordBits+:WordBits] = word_q;
    end

    cnna_record_check #(
        .WordBits(WordBits), .SumBits(SumBits), .IndexBits(PartBits), .Gating(Gating),
        .Protection(Protection)
    ) u_record_check (
        .clk_i, .index_i(record_q), .write_word_i(write_word_q),
        .word_i(operand_q[l*WordBits+:WordBits]), .read_i(read_o), .record_i(record),
        .alarm_o(lane_alarms[l][0])
    );

    for (genvar s = 0; s < 2 ** SliceBits; s++) begin : g_choice
      assign choices[s] = totals_i[s%Slices*Lanes+l];
    end

    if (Gating != 0) begin : g_gated
      localparam logic [WideBits-1:0] Least = 1 << WideBits - 1;
      localparam int CentredBits = WordBits > 8 ? 16 : WordBits + 1;
      channel_t channel, gains;
      logic [WideBits-1:0] wide;
      logic [15:0] multiplier, residual;
      logic signed [CentredBits-1:0] centred;
      logic signed [ZeroPointBits-1:0] centre, zero_point;
      logic [2:0] exponent;

      assign channel = record[$bits(channel_t)-1:0];
      assign centre = channel.centres_residual ? ZeroPointBits'(channel.negative_multiplier) : '0;
      assign centred = CentredBits'(residual_q) - CentredBits'(centre);
      always_comb begin
        gains = channel;
        gains.zero_point = '0;
        if (channel_gate != GateNone) gains.negative_multiplier = channel.multiplier;
      end
      cnna_rescale #(
          .WordBits(WordBits), .SumBits(SumBits), .ResultBits(WideBits), .Protection(Protection)
      ) u_rescale (
          .clk_i, .channel_i(gains), .residual_i(residual_q), .sum_i(choices[slice]),
          .low_i(Least), .high_i(~Least), .result_o(wide), .alarm_o(lane_alarms[l][1])
      );
      cnna_delay #(.Width(16 + 3 + 16), .Cycles(RescaleCycles)) u_terms (
          .clk_i, .data_i({channel.negative_multiplier, channel.exponent, 16'(centred)}),
          .data_o({multiplier, exponent, residual})
      );
      cnna_delay #(.Width(ZeroPointBits), .Cycles(GateZeroPointCycles)) u_zero_point (
          .clk_i, .data_i(channel.zero_point), .data_o(zero_point)
      );
      cnna_gate #(.Protection(Protection)) u_gate (
          .clk_i, .write_i(writes_segment), .write_index_i(write_index), .segment_i(segment),
          .gate_i(gate), .wide_i(wide), .multiplier_i(multiplier), .exponent_i(exponent),
          .residual_i(residual), .zero_point_i(zero_point), .low_i(low), .high_i(high),
          .result_o(result), .valid_i(valid_at_gate), .alarm_o(lane_alarms[l][2])
      );
      cnna_delay_check #(
          .Width(16 + 3 + 16), .Cycles(RescaleCycles), .Protection(Protection)
      ) u_terms_check (
          .clk_i, .valid_i(1'b1),
          .data_i({channel.negative_multiplier, channel.exponent, 16'(centred)}),
          .late_i({multiplier, exponent, residual}), .alarm_o(lane_alarms[l][3])
      );
      cnna_delay_check #(
          .Width(ZeroPointBits), .Cycles(GateZeroPointCycles), .Protection(Protection)
      ) u_zero_point_check (
          .clk_i, .valid_i(1'b1), .data_i(channel.zero_point), .late_i(zero_point),
          .alarm_o(lane_alarms[l][4])
      );
    end else begin : g_plain
      assign lane_alarms[l][4:2] = '0;
      cnna_rescale #(.WordBits(WordBits), .SumBits(SumBits), .Protection(Protection)) u_rescale (
          .clk_i, .channel_i(record[$bits(channel_t)-1:0]), .residual_i(residual_q),
          .sum_i(choices[slice]), .low_i(low), .high_i(high), .result_o(result),
          .alarm_o(lane_alarms[l][1])
      );
    end

    assign word = WordBits'(result_upper ? result >>> 8 : result);

    always_ff @(posedge clk_i) begin
      residual_q <= adds_residual_q ? operand_q[l*WordBits+:WordBits] : '0;
      if (result_valid && (result_starts || word > maximum_q)) maximum_q <= word;
    end
    assign beat_o[l*WordBits+:WordBits] = maximum_q;
    cnna_delay_check #(.Width(WordBits), .Protection(Protection)) u_result_check (
        .clk_i, .valid_i(result_valid && result_starts), .data_i(word), .late_i(maximum_q),
        .alarm_o(lane_alarms[l][5])
    );

    logic unused_record;
    assign unused_record = ^record[ChannelBits-1:$bits(channel_t)];
  end

  logic unused_fields;
  assign unused_fields = ^{store, beat_segments, writes_segment, valid_at_gate};
endmodule
