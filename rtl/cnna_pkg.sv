// Generated from cnna/hardware/ by `python -m cnna.hardware.generate`. Do not edit.
// A field named *_m1 holds a count less one.
package cnna_pkg;
  localparam int InstructionBits = 512;
  localparam int ChannelBits = 128;
  localparam int SegmentRecordBits = 32;
  localparam int ReportBits = 512;
  localparam int AddressBits = 40;
  localparam int MinBlockCycles = 5;
  localparam int FurthestWait = 15;
  localparam int PixelBytes = 3;
  localparam int PixelLevels = 256;
  localparam int Magic = 1634627171;
  localparam int Version = 2;
  localparam int LimitBits = 16;
  localparam int ZeroPointBits = 8;
  localparam int WideBits = 25;
  localparam int ProductShift = 18;
  localparam int TableSegments = 512;
  localparam int FractionBits = 10;
  localparam int RoomySlotWords = 512;
  localparam int QueueDepth = 16;
  localparam int FetchFifoBeats = 32;
  localparam int FetchBurstBeats = 16;
  localparam int WeightFifoBeats = 512;
  localparam int MapFifoBeats = 256;
  localparam int ShortBurstBeats = 32;
  localparam int DeepMapFifoBeats = 512;
  localparam int MostOpenBursts = 16;
  localparam int ScratchpadBankWords = 4096;
  localparam int ResidualFifoWords = 16;
  localparam int ProtectionShift = 28;
  localparam int HasCounters = 1;
  localparam int HasBusErrors = 2;
  localparam int HasGating = 4;
  localparam int HasZeroPoints = 8;
  localparam int HasWideResults = 16;
  localparam int HasNarrowWeights = 32;

  typedef logic [AddressBits-1:0] address_t;

  typedef enum logic [7:0] {
    OpLoad = 8'h1,
    OpCompute = 8'h2,
    OpStore = 8'h3,
    OpFence = 8'h4,
    OpQuery = 8'h5,
    OpMark = 8'h6
  } opcode_e;

  typedef enum logic [1:0] {
    GateNone = 2'h0,
    GateGated = 2'h1,
    GateDirect = 2'h2,
    GateProduct = 2'h3
  } gate_e;

  typedef enum logic [7:0] {
    RegControl = 8'h0,
    RegGlobalInterrupt = 8'h4,
    RegInterruptEnable = 8'h8,
    RegInterruptStatus = 8'hc,
    RegProgramLow = 8'h10,
    RegProgramHigh = 8'h14,
    RegLength = 8'h1c,
    RegStatus = 8'h24,
    RegAbort = 8'h30,
    RegCycles = 8'h34
  } register_e;

  typedef enum logic [2:0] {
    StatusOk = 3'h0,
    StatusBadInstruction = 3'h1,
    StatusReadError = 3'h2,
    StatusWriteError = 3'h3,
    StatusAborted = 3'h4,
    StatusSoftError = 3'h5
  } status_e;

  typedef struct packed {
    logic signed [7:0] pad_2;
    logic signed [7:0] pad_1;
    logic signed [7:0] pad_0;
    logic [15:0] height;
    logic [15:0] width;
    logic [15:0] y;
    logic [15:0] x;
    logic [3:0] step_m1;
    logic [4:0] skip;
    logic [15:0] row_beats_m1;
    logic [63:0] padding;
    logic [31:0] plane_stride;
    logic [31:0] row_stride;
    logic [63:0] source;
    logic load_levels;
    logic pixels;
    logic [3:0] after;
    logic on_chip;
    logic pad_words;
    logic [15:0] planes_m1;
    logic [15:0] rows_m1;
    logic [15:0] columns_m1;
    logic [7:0] opcode;
  } load_t;

  typedef struct packed {
    logic [2:0] taps_m1;
    logic [3:0] weight_bits;
    logic pad_words;
    logic signed [7:0] pad_value;
    logic [15:0] height;
    logic [15:0] width;
    logic [15:0] dilation_y;
    logic [15:0] dilation_x;
    logic [15:0] stride_y;
    logic [15:0] stride_x;
    logic [15:0] y;
    logic [15:0] x;
    logic [15:0] group_step;
    logic [15:0] plane_step;
    logic [15:0] kernel_row_step;
    logic [15:0] row_step;
    logic [15:0] start;
    logic [15:0] groups_m1;
    logic [15:0] planes_m1;
    logic [15:0] kernel_rows_m1;
    logic [23:0] weight_beats_m1;
    logic [63:0] weights;
    logic [1:0] unused_62;
    logic [15:0] kernel_columns_m1;
    logic [15:0] rows_m1;
    logic [15:0] columns_m1;
    logic maximum;
    logic hold;
    logic diagonal;
    logic free;
    logic finish;
    logic clear;
    logic [7:0] opcode;
  } compute_t;

  typedef struct packed {
    logic [63:0] segments;
    logic [20:0] unused_427;
    logic [3:0] after;
    logic residual_on_chip;
    logic on_chip;
    logic keep;
    logic upper;
    logic load_table;
    logic [1:0] gate;
    logic signed [15:0] high;
    logic signed [15:0] low;
    logic [15:0] group_step;
    logic [15:0] row_step;
    logic [15:0] pool_row_step;
    logic [7:0] pool_rows_m1;
    logic [7:0] pool_columns_m1;
    logic [31:0] plane_stride;
    logic [31:0] row_stride;
    logic [63:0] residual;
    logic [63:0] channels;
    logic [63:0] target;
    logic [5:0] unused_58;
    logic [15:0] planes_m1;
    logic [15:0] rows_m1;
    logic [15:0] columns_m1;
    logic add_residual;
    logic narrow;
    logic [7:0] opcode;
  } store_t;

  typedef struct packed {
    logic [63:0] target;
    logic [54:0] unused_9;
    logic log;
    logic [7:0] opcode;
  } fence_t;

  typedef struct packed {
    logic [63:0] target;
    logic [55:0] unused_8;
    logic [7:0] opcode;
  } query_t;

  typedef struct packed {
    logic [63:0] target;
    logic [55:0] unused_8;
    logic [7:0] opcode;
  } mark_t;

  typedef struct packed {
    logic [19:0] first;
    logic [19:0] words;
    logic [19:0] ring;
  } place_t;

  typedef struct packed {
    logic centres_residual;
    logic signed [7:0] zero_point;
    logic [2:0] exponent;
    logic signed [24:0] residual_multiplier;
    logic [5:0] shift;
    logic signed [15:0] negative_multiplier;
    logic signed [15:0] multiplier;
    logic signed [47:0] bias;
  } channel_t;

  typedef struct packed {
    logic signed [12:0] slope;
    logic signed [15:0] value;
  } segment_t;

  typedef struct packed {
    logic [31:0] wait_weights;
    logic [31:0] wait_accumulators;
    logic [31:0] wait_activations;
    logic [31:0] busy;
    logic [31:0] cycles;
  } counters_t;

  typedef struct packed {
    logic [31:0] pixel_reader;
    logic [31:0] depthwise_taps_m1;
    logic [31:0] fusion;
    logic [31:0] weight_ports_m1;
    logic [31:0] pumping;
    logic [31:0] pairing;
    logic [31:0] burst_beats;
    logic [31:0] axi_bits;
    logic [31:0] accumulator_pixels;
    logic [31:0] activation_kib;
    logic [31:0] out_lanes;
    logic [31:0] in_lanes;
    logic [31:0] word_bits;
    logic [31:0] capabilities;
    logic [31:0] version;
    logic [31:0] magic;
  } identity_t;

endpackage
