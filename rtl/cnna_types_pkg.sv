// Types that pass between the core's units and are no part of the instruction set.
package cnna_types_pkg;
  import cnna_pkg::*;

  localparam logic [63:0] AddressMask = 64'({AddressBits{1'b1}});  // of an instruction's field

  // Rows of consecutive bus beats in DRAM.
  typedef struct packed {
    address_t    address;
    logic [31:0] beats_m1;
    logic [15:0] rows_m1;
    logic [15:0] planes_m1;
    logic [31:0] row_stride;
    logic [31:0] plane_stride;
  } box_t;

  // STOREs to one memory since the start of the run. It wraps.
  typedef logic [15:0] store_count_t;

  // What a read waits for: until this many STOREs to its memory are complete.
  typedef struct packed {
    logic         waits;
    store_count_t stores;
  } ticket_t;

  localparam int PlaceBits = $bits(place_t) / 3;  // in each of its fields

  // Where a box lies in the scratchpad, and the words from one of its rows to the next.
  typedef struct packed {
    place_t               place;
    logic [PlaceBits-1:0] row_words;
  } rings_t;

  // A box to be read from the scratchpad.
  typedef struct packed {
    ticket_t     ticket;
    rings_t      rings;
    logic [15:0] columns_m1;
    logic [15:0] rows_m1;
    logic [15:0] planes_m1;
  } chip_box_t;

  // A beat on its way into the scratchpad. `ends_store` is defined even without `valid`.
  typedef struct packed {
    logic                 valid;
    logic                 ends_word;
    logic                 ends_store;
    logic [PlaceBits-1:0] index;
  } chip_write_t;

  // What fills the next activation slot: beats from DRAM, then a copy from the scratchpad.
  typedef struct packed {
    logic valid;
    logic has_beats;
    logic has_copy;
  } fill_t;

  // An AXI address channel, as its master drives it.
  typedef struct packed {
    logic       valid;
    address_t   address;
    logic [7:0] beats_m1;
  } burst_t;

  // One bit for each unit that has a queue of instructions.
  typedef struct packed {
    logic load;
    logic weights;
    logic compute;
    logic operands;
    logic drain;
    logic store;
  } units_t;

  // Where a pixel lies: its word in the slot, and its column and row in the tile.
  typedef struct packed {
    logic [15:0] index;
    logic [15:0] x;
    logic [15:0] y;
  } position_t;

  // What the accumulators must know of a cycle's pixels. Only `valid` is always defined.
  typedef struct packed {
    logic valid;
    logic starts_block;
    logic starts_group;
    logic starts_instruction;
    logic clear;
    logic maximum;
    logic finishes_slot;
  } pixel_t;

  // How a block's padding is made: of one value, or from the slot word at `index`.
  typedef struct packed {
    logic                     from_slot;
    logic [15:0]              index;
    logic [ZeroPointBits-1:0] value;
  } padding_t;

  // The pieces of a beat that one write of weights takes: see cnna_weight_loader.
  typedef struct packed {
    logic       of_bytes;
    logic       of_nibbles;
    logic [1:0] first;
    logic [1:0] count_m1;
  } pieces_t;

  // Whether a pixel enters the array in this cycle, or why not. At most one is set.
  typedef struct packed {
    logic busy;
    logic wait_activations;
    logic wait_accumulators;
    logic wait_weights;
  } activity_t;

  // The parameter `Protection` is 0 for none, 1 for parity on every RAM, or this for all checks.
  localparam int FullProtection = 2;
  // With their parity, these fill a block RAM's 36 bits, and two levels of LUTs.
  localparam int ParityGroupBits = 35;

  function automatic int sealed_bits(int width, int protection);
    return protection != 0 ? width + (width + ParityGroupBits - 1) / ParityGroupBits : width;
  endfunction

  typedef logic [1:0] residue_t;  // modulo 3

  function automatic residue_t residue_sum(residue_t a, residue_t b);
    return a == 0 ? b : b == 0 ? a : a == b ? ~a : '0;
  endfunction

  function automatic residue_t residue_product(residue_t a, residue_t b);
    return {a[0] && b[1] || a[1] && b[0], a[0] && b[0] || a[1] && b[1]};
  endfunction

  // The pairs of bits that cnna_residue starts from, and its stages.
  function automatic int residue_pairs(int words, int width, bit is_signed);
    return words * width / 2 + int'(is_signed);
  endfunction

  function automatic int residue_cycles(int words, int width, bit is_signed);
    residue_cycles = 1;
    while (3 ** residue_cycles < residue_pairs(words, width, is_signed)) residue_cycles++;
  endfunction

  // Two 8-bit products in a DSP48E2, whose wider operand has 27 bits.
  localparam int PackedOffset = 19;
  localparam int PackedChainRows = 16;

  // The DSP slices in one cascade.
  function automatic int chain_rows(int in_lanes, int products_per_dsp, int pairing);
    if (products_per_dsp == 2 && in_lanes > PackedChainRows) return PackedChainRows;
    return in_lanes >> pairing;
  endfunction

  // A cascade of pairs may wrap on its way, but its result fits.
  function automatic int result_bits(int word_bits, int in_lanes, int pairing);
    return 2 * word_bits + $clog2(in_lanes) + pairing;
  endfunction

  // A tick is a cycle of the DSPs' clock. These are from a cascade's first swap to its sum.
  function automatic int chain_ticks(int rows, int pairing);
    return rows + (pairing != 0 ? 4 : 2);
  endfunction

  localparam int FeedTicks = 3;  // of a pumped cnna_feed

  // A pumped cascade starts a tick late if its first sum would else miss the start of a bus cycle.
  function automatic int lead_ticks(int rows, int pairing, int pixels);
    return pixels == 2 ? (FeedTicks + chain_ticks(rows, pairing)) % 2 : 0;
  endfunction

  // From a swap at the array's input to the first cycle in which a cell may be written again.
  function automatic int write_cycles(int rows, int pairing, int pixels);
    return pixels == 2 ? (FeedTicks + lead_ticks(rows, pairing, pixels) + pairing + 1) / 2 : pairing;
  endfunction

  // Down a cascade, through cnna_capture, and through cnna_unpack or the pairs' correction.
  function automatic int array_cycles(int rows, int products_per_dsp, int pairing, int pixels);
    int ticks = chain_ticks(rows, pairing);
    int cycles = pixels == 2 ? (FeedTicks + lead_ticks(rows, pairing, pixels) + ticks) / 2 + 1 : ticks;
    return cycles + (products_per_dsp == 2 ? 2 : pairing);
  endfunction

  // The strips of the array that can take different weights in one cycle.
  function automatic int weight_buses(int word_bits, int strips);
    return strips < word_bits / 4 ? strips : word_bits / 4;
  endfunction

  // Of `words` in all. What the two slots leave is the scratchpad.
  function automatic int slot_words(int words, int fusion);
    int least = 3 * words / 8 < RoomySlotWords ? 3 * words / 8 : RoomySlotWords;
    if (fusion == 0) return words / 2;
    return words / 8 > least ? words / 8 : least;
  endfunction

  // Bits of an index below `count`: never zero, unlike $clog2.
  function automatic int index_bits(int count);
    return count > 1 ? $clog2(count) : 1;
  endfunction

  // The widest beat, up to `bus_bits`, that divides `row_bits`.
  function automatic int common_beat(int bus_bits, int row_bits);
    return (bus_bits | row_bits) & -(bus_bits | row_bits);
  endfunction

  function automatic box_t row_of_beats(address_t address, logic [31:0] beats_m1);
    return '{address: address, beats_m1: beats_m1, default: '0};
  endfunction

  // A word has 2**byte_shift bytes.
  function automatic rings_t rings_at(place_t place, logic [31:0] row_stride, int byte_shift);
    return '{place: place, row_words: PlaceBits'(row_stride >> byte_shift)};
  endfunction

  // An item has 2**shift beats, and `shift` is a constant, so this is wiring.
  function automatic logic [31:0] to_beats_m1(logic [31:0] items_m1, int shift);
    return ~(~items_m1 << shift);
  endfunction
endpackage
