// Stands between the reader of maps and the activation slots. It passes the beats of an ordinary
// LOAD on as they come, and makes the words of a LOAD with `pixels`.
//
// Those take three stages: a take cuts one pixel out of the beats, or two if the step is even; the
// table gives their values; and these move into a window, which is the word. All three stand still
// while a word waits. The table of levels arrives as if it were a row of pixels.
module cnna_pixels
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int WordBits   = 16,
    parameter int InLanes    = 16,
    parameter int DataBits   = 128,
    parameter int Fusion     = 0,
    parameter int Protection = 0
) (
    input  logic                clk_i,
    input  logic                rst_i,
    output logic                alarm_o,
    input  logic                push_i,
    input  load_t               load_i,
    output logic                room_o,
    input  logic                beat_valid_i,
    input  logic [DataBits-1:0] beat_i,
    input  logic                beat_last_i,
    output logic                beat_pop_o,
    output logic                valid_o,
    output logic [DataBits-1:0] data_o,
    output logic                last_o,
    input  logic                pop_i
);
  localparam int BeatBytes = DataBits / 8;
  localparam int ByteBits = $clog2(BeatBytes);
  localparam int ValueBytes = WordBits / 8;
  localparam int Parts = InLanes * WordBits / DataBits;
  localparam int IndexBits = $clog2(PixelLevels * ValueBytes);
  // As Config.window_pixels, Config.lead_pixels and Config.pixel_pace have them.
  localparam int Window = InLanes / PixelBytes;
  localparam int Lead = Window + Window % 2;
  localparam int Pace = BeatBytes >= 2 * PixelBytes ? 2 : 1;
  localparam int KeptBytes = Pace * PixelBytes - 1;  // of the beat before
  localparam int SealedBits = sealed_bits(8, Protection);
  // A queue's parity would keep synthesis from dropping the fields that its unit does not read.
  localparam load_t Unread = '{
      opcode: '1, planes_m1: '1, source: '1, row_stride: '1, plane_stride: '1, padding: '1,
      row_beats_m1: '1, default: '0
  };

  typedef logic [PixelBytes-1:0][7:0] levels_t;
  typedef logic [PixelBytes-1:0][WordBits-1:0] values_t;
  typedef logic [ByteBits:0] place_in_beats_t;
  typedef enum logic [2:0] {Idle, Table, StartRow, Row, Finish} state_e;

  logic [Pace-1:0][PixelBytes-1:0][ValueBytes-1:0] table_alarms;
  logic queue_alarm;
  assign alarm_o = queue_alarm || table_alarms != '0;

  // Every LOAD that has beats, until the slot has its last one.
  load_t load;
  logic has_beats, load_valid, done;

  assign has_beats =
      load_i.opcode == OpLoad && (Fusion == 0 || !load_i.on_chip || load_i.pad_words);
  assign done = pop_i && last_o;

  cnna_fifo #(.Width($bits(load_t)), .Depth(QueueDepth), .Protection(Protection)) u_loads (
      .clk_i, .rst_i, .push_i(push_i && has_beats), .data_i(load_i & ~Unread), .room_o,
      .valid_o(load_valid), .data_o(load), .pop_i(done), .alarm_o(queue_alarm)
  );

  // The takes
  state_e state_q;
  place_in_beats_t end_q, next_end, take_bytes;  // a take's last byte, from this beat's first
  logic [KeptBytes*8-1:0] kept_q;
  logic [DataBits+KeptBytes*8-1:0] bytes;
  logic [15:0] x_q, y_q, columns_m1_q, rows_m1_q;  // `x_q` is of a take's last pixel
  logic [4:0] due_m1_q;  // takes until the next word
  logic pairs, advance, takes, skips, emits, ends_row;

  assign pairs = Pace == 2 && load.step_m1[0] && state_q != Table;
  assign take_bytes = place_in_beats_t'(pairs ? 2 * PixelBytes : PixelBytes);
  assign next_end = end_q + take_bytes;
  assign bytes = {beat_i, kept_q};
  assign skips = beat_valid_i && state_q == Row && end_q[ByteBits];
  assign takes = beat_valid_i && state_q inside {Table, Row} && !end_q[ByteBits] && advance;
  assign emits = state_q == Row && due_m1_q == '0;
  assign ends_row = emits && columns_m1_q == '0;

  always_ff @(posedge clk_i) begin
    if (beat_pop_o) kept_q <= beat_i[DataBits-1-:KeptBytes*8];
    if (skips) end_q[ByteBits] <= 1'b0;
    if (takes) begin
      end_q    <= {1'b0, next_end[ByteBits-1:0]};
      x_q      <= x_q + (pairs ? 16'd2 : 16'd1);
      due_m1_q <= emits ? 5'(load.step_m1) >> pairs : due_m1_q - 1'b1;
      if (emits) columns_m1_q <= columns_m1_q - 1'b1;
      if (ends_row) {y_q, rows_m1_q} <= {y_q + 1'b1, rows_m1_q - 1'b1};
    end
    unique case (state_q)
      Idle: begin
        {x_q, y_q, rows_m1_q} <= {16'd0, load.y, load.rows_m1};
        end_q <= place_in_beats_t'(PixelBytes - 1);
        if (load_valid && load.pixels) state_q <= load.load_levels ? Table : StartRow;
      end
      Table: if (takes && &x_q[IndexBits-1:0]) state_q <= StartRow;
      StartRow: begin
        end_q        <= place_in_beats_t'(load.skip[ByteBits-1:0]) + take_bytes - 1'b1;
        x_q          <= load.x + 16'(pairs);
        columns_m1_q <= load.columns_m1;
        due_m1_q     <= 5'(Lead - 1) >> pairs;
        state_q      <= Row;
      end
      Row: if (takes && ends_row) state_q <= rows_m1_q == '0 ? Finish : StartRow;
      default: if (done) state_q <= Idle;
    endcase
    if (rst_i) state_q <= Idle;
  end

  // The table, once for each pixel of a take
  levels_t [Pace-1:0] levels_q;
  values_t [Pace-1:0] values;
  levels_t pads;
  logic [Pace-1:0] inside_q;
  logic [IndexBits-1:0] index_q;
  logic writes_q, moves_q, paired_q, emits_q, ends_q;

  assign pads = {load.pad_2, load.pad_1, load.pad_0};

  always_ff @(posedge clk_i) begin
    if (advance) begin
      levels_q <= bytes[8*end_q[ByteBits-1:0]+:$bits(levels_q)];
      for (int p = 0; p < Pace; p++) begin
        inside_q[Pace-1-p] <= x_q - 16'(p) < load.width && y_q < load.height;
      end
      index_q  <= x_q[IndexBits-1:0];
      writes_q <= takes && state_q == Table;
      moves_q  <= takes;
      paired_q <= pairs;
      emits_q  <= takes && emits;
      ends_q   <= ends_row && rows_m1_q == '0;
    end
    if (rst_i) {writes_q, emits_q} <= '0;
  end

  for (genvar p = 0; p < Pace; p++) begin : g_pixel
    for (genvar c = 0; c < PixelBytes; c++) begin : g_channel
      logic [7:0] level;
      logic [ValueBytes-1:0][7:0] value;

      assign level = writes_q ? index_q[7:0] : levels_q[p][c];
      assign values[p][c] = inside_q[p] ? value : WordBits'(signed'(pads[c]));

      for (genvar b = 0; b < ValueBytes; b++) begin : g_byte
        (* ram_style = "distributed" *) logic [SealedBits-1:0] memory[PixelLevels];
        logic [SealedBits-1:0] sealed, stored;

        assign stored = memory[level];
        assign value[b] = stored[7:0];
        always_ff @(posedge clk_i) begin
          if (writes_q && int'(index_q) / PixelLevels == b) memory[level] <= sealed;
        end

        cnna_parity #(.Width(8), .Protection(Protection)) u_parity (
            .clk_i, .data_i(levels_q[Pace-1][c]), .sealed_o(sealed),
            .check_i(moves_q && !writes_q), .stored_i(stored), .alarm_o(table_alarms[p][c][b])
        );
      end
    end
  end

  // The window
  values_t [Window-1:0] window_q;
  logic [Parts-1:0][DataBits-1:0] word;
  logic [$clog2(Parts+1)-1:0] part_q;
  logic word_valid_q, word_last_q, at_last_part;

  assign word = (Parts * DataBits)'(window_q);
  assign at_last_part = Parts == 1 || int'(part_q) == Parts - 1;
  assign advance = !word_valid_q || (pop_i && at_last_part);

  always_ff @(posedge clk_i) begin
    if (advance) begin
      {word_valid_q, word_last_q, part_q} <= {emits_q, ends_q, $bits(part_q)'(0)};
      if (moves_q) begin
        window_q <= paired_q ? $bits(window_q)'({values, window_q} >> $bits(values))
                             : $bits(window_q)'({values[Pace-1], window_q} >> $bits(values_t));
      end
    end else if (pop_i) begin
      part_q <= part_q + 1'b1;
    end
    if (rst_i) word_valid_q <= 1'b0;
  end

  always_comb begin
    if (load.pixels) begin
      valid_o    = word_valid_q;
      data_o     = word[int'(part_q)%Parts];
      last_o     = word_last_q && at_last_part;
      beat_pop_o = skips || (takes && (next_end[ByteBits] || ends_row));
    end else begin
      {valid_o, data_o, last_o, beat_pop_o} = {beat_valid_i, beat_i, beat_last_i, pop_i};
    end
  end

  logic unused_fields;
  assign unused_fields = ^load;
endmodule
