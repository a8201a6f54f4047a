// The activation buffer: two slots, filled and freed in turn. Each box of beats fills the next
// free slot from word 0. A word of the oldest full slot follows its index by three cycles.
// Where `pads_i` is set a cycle after an index, the word is that of `pad_index_i` instead.
// With Fusion, `fill_i` says whether a slot takes beats, and whether a copy of whole words follows.
//
// Two pixels a cycle take both ports of a RAM, so then each slot is a bank of its own, and one can
// be filled while the other is read. For one pixel, the slots share a bank.
module cnna_activations
  import cnna_types_pkg::*;
#(
    parameter int WordBits   = 256,  // a whole word: one pixel of all input lanes
    parameter int DataBits   = 128,
    parameter int SlotWords  = 4096,
    parameter int Pixels     = 1,
    parameter int Uram       = 0,
    parameter int Fusion     = 0,
    parameter int Protection = 0
) (
    input  logic                clk_i,
    input  logic                rst_i,
    output logic                alarm_o,
    input  logic                beat_valid_i,
    input  logic [DataBits-1:0] beat_i,
    input  logic                beat_last_i,
    output logic                beat_pop_o,
    input  fill_t               fill_i,
    output logic                fill_done_o,
    output logic                copy_wanted_o,
    input  logic                copy_valid_i,
    input  logic [WordBits-1:0] copy_i,
    input  logic                copy_last_i,
    input  logic                copy_spoiled_i,        // a cycle after its word
    output logic                filled_o,
    input  logic                read_i,
    input  logic [        15:0] read_index_i[Pixels],
    input  logic [        15:0] pad_index_i,
    input  logic [  Pixels-1:0] pads_i,
    input  logic [  Pixels-1:0] discards_i,            // like `pads_i`: the word is of no use
    input  logic                free_i,                // with the slot's last read
    output logic [WordBits-1:0] word_o      [Pixels]
);
  localparam int Parts = WordBits / DataBits;
  localparam int Banks = Pixels;
  localparam int BankWords = 2 * SlotWords / Banks;
  localparam int IndexBits = $clog2(BankWords);
  localparam logic [IndexBits-1:0] SecondSlot = Banks == 1 ? IndexBits'(SlotWords) : '0;

  logic any_free, fills, copies, write_slot_q, read_slot_q;
  logic [Parts-1:0] part_q, write_q[Banks];  // one-hot
  logic [Banks-1:0] read_q;
  logic [IndexBits-1:0] next_index_q, write_index_q, pad_index_q, pixel_index_q[Pixels];
  logic [IndexBits-1:0] read_slot_start, read_index[Pixels];
  logic [Parts-1:0] parts;
  logic [Parts-1:0][DataBits-1:0] write_data;

  if (Fusion != 0) begin : g_fusion
    logic ends_beats, past_beats_q, at_beats;

    assign at_beats = fill_i.has_beats && !past_beats_q;
    assign beat_pop_o = beat_valid_i && any_free && fill_i.valid && at_beats;
    assign copy_wanted_o = any_free && fill_i.valid && !at_beats;
    assign ends_beats = beat_pop_o && beat_last_i;
    assign fills = (ends_beats && !fill_i.has_copy) || copy_last_i;
    assign fill_done_o = fills;
    assign copies = copy_valid_i;

    always_ff @(posedge clk_i) begin
      past_beats_q <= !rst_i && !fills && (past_beats_q || ends_beats);
      if (copies || beat_pop_o) write_data <= copies ? copy_i : {Parts{beat_i}};
    end
  end else begin : g_dram_only
    logic [DataBits-1:0] beat_q;

    assign beat_pop_o = beat_valid_i && any_free;
    assign fills = beat_pop_o && beat_last_i;
    assign {fill_done_o, copy_wanted_o, copies} = '0;
    assign write_data = {Parts{beat_q}};

    always_ff @(posedge clk_i) if (beat_pop_o) beat_q <= beat_i;

    logic unused_inputs;
    assign unused_inputs = ^{fill_i, copy_valid_i, copy_i, copy_last_i};
  end

  assign parts = copies ? '1 : beat_pop_o ? part_q : '0;
  assign read_slot_start = read_slot_q ? SecondSlot : '0;

  for (genvar p = 0; p < Pixels; p++) begin : g_index
    assign read_index[p] = pads_i[p] ? pad_index_q : pixel_index_q[p];
  end

  cnna_tokens #(.Most(2), .AtReset(2)) u_free (
      .clk_i, .rst_i, .give_i(free_i), .take_i(fills), .any_o(any_free)
  );

  always_ff @(posedge clk_i) begin
    filled_o <= fills;
    if (beat_pop_o || copies) write_index_q <= next_index_q;
    if (beat_pop_o) part_q <= part_q << 1 | part_q >> Parts - 1;
    if (parts[Parts-1]) next_index_q <= next_index_q + 1'b1;
    for (int b = 0; b < Banks; b++) begin
      write_q[b] <= Banks == 1 || write_slot_q == 1'(b) ? parts : '0;
      read_q[b]  <= read_i && (Banks == 1 || read_slot_q == 1'(b));
    end
    if (fills) begin
      write_slot_q <= !write_slot_q;
      next_index_q <= write_slot_q ? '0 : SecondSlot;
    end
    for (int p = 0; p < Pixels; p++) begin
      pixel_index_q[p] <= IndexBits'(read_index_i[p]) + read_slot_start;
    end
    pad_index_q <= IndexBits'(pad_index_i) + read_slot_start;
    if (free_i) read_slot_q <= !read_slot_q;
    if (rst_i) begin
      part_q <= Parts'(1);
      {write_slot_q, read_slot_q, next_index_q, filled_o} <= '0;
    end
  end

  logic from_last_bank;
  cnna_delay #(.Cycles(2)) u_bank (.clk_i, .data_i(read_q[Banks-1]), .data_o(from_last_bank));

  // A pixel that only fills up a cycle or a row of taps may read anywhere. Past the end of the
  // slot's box, a word has no parity to check.
  logic [Pixels-1:0] in_box;
  logic [Parts-1:0][Banks-1:0] alarms;
  logic write_alarm;

  if (Protection != 0) begin : g_boxes
    logic [IndexBits-1:0] last_index_q[2], start_q, last_q;

    always_ff @(posedge clk_i) begin
      if (fills) last_index_q[write_slot_q] <= next_index_q;
      {start_q, last_q} <= {read_slot_start, last_index_q[read_slot_q]};
    end
    for (genvar p = 0; p < Pixels; p++) begin : g_pixel
      assign in_box[p] = start_q <= read_index[p] && read_index[p] <= last_q;
    end
  end else begin : g_no_boxes
    assign in_box = '0;
  end

  cnna_delay_check #(.Width(WordBits), .Protection(Protection)) u_write_check (
      .clk_i, .valid_i(copies || beat_pop_o), .data_i(copies ? copy_i : {Parts{beat_i}}),
      .late_i(write_data), .alarm_o(write_alarm)
  );
  assign alarm_o = Protection != 0 && (alarms != '0 || write_alarm);

  for (genvar k = 0; k < Parts; k++) begin : g_part
    for (genvar b = 0; b < Banks; b++) begin : g_bank
      logic [DataBits-1:0] data[Pixels];
      cnna_bank #(
          .Width(DataBits), .Depth(BankWords), .Readers(Pixels), .Uram(Uram),
          .Protection(Protection)
      ) u_ram (
          .clk_i,
          .write_i      (write_q[b][k]),
          .write_index_i(write_index_q),
          .write_data_i (write_data[k]),
          .spoils_i     (Protection != 0 && copy_spoiled_i),
          .read_i       (read_q[b]),
          .check_i      (read_q[b] ? in_box & ~discards_i : '0),
          .read_index_i (read_index),
          .read_data_o  (data),
          .alarm_o      (alarms[k][b])
      );
    end
    for (genvar p = 0; p < Pixels; p++) begin : g_pixel
      assign word_o[p][k*DataBits+:DataBits] =
          from_last_bank ? g_bank[Banks-1].data[p] : g_bank[0].data[p];
    end
  end

  logic unused_index;
  assign unused_index = ^{read_index_i[0], read_index_i[Pixels-1], pad_index_i};
endmodule
