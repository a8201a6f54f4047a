// Assembles instructions from the program's beats and offers each, in order, to the queues of
// the units that have a part in it. An unknown opcode raises `bad_o` and goes nowhere.
// With Fusion it counts the STOREs to each memory, and turns a read's `after` into a ticket.
module cnna_fetch
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int DataBits   = 128,
    parameter int Fusion     = 0,
    parameter int Protection = 0
) (
    input  logic                       clk_i,
    input  logic                       rst_i,
    output logic                       alarm_o,
    input  address_t                   program_i,
    input  logic [               31:0] length_i,
    output logic                       box_valid_o,
    output box_t                       box_o,
    input  logic                       box_done_i,
    input  logic                       beat_valid_i,
    input  logic [       DataBits-1:0] beat_i,
    input  logic                       beat_last_i,
    output logic                       beat_pop_o,
    output logic [InstructionBits-1:0] instruction_o,
    output ticket_t                    ticket_o,
    output units_t                     push_o,
    input  units_t                     room_i,
    output logic                       bad_o,
    output logic                       ended_o
);
  localparam int Beats = InstructionBits / DataBits;
  localparam int BeatBits = $clog2(Beats);
  localparam int AfterBits = $clog2(FurthestWait + 1);

  typedef enum logic [2:0] {Start, Assemble, Decode, Offer, Ended} state_e;
  state_e state_q;
  units_t pending_q;
  logic [BeatBits-1:0] beat_q;
  logic [31:0] length_m1_q;
  logic last_q;

  assign box_o = row_of_beats(program_i, to_beats_m1(length_m1_q, BeatBits));
  assign beat_pop_o = state_q == Assemble && beat_valid_i;
  assign push_o = pending_q & room_i;
  assign ended_o = state_q == Ended;

  always_ff @(posedge clk_i) begin
    if (box_done_i) box_valid_o <= 1'b0;
    pending_q <= pending_q & ~room_i;
    case (state_q)
      Start: begin
        length_m1_q <= length_i - 1'b1;
        box_valid_o <= length_i != '0;
        state_q     <= length_i != '0 ? Assemble : Ended;
      end
      Assemble:
      if (beat_valid_i) begin
        instruction_o <= {beat_i, instruction_o[InstructionBits-1:DataBits]};
        last_q        <= beat_last_i;
        beat_q        <= beat_q + 1'b1;
        if (&beat_q) state_q <= Decode;
      end
      Decode: begin
        state_q <= Offer;
        case (instruction_o[7:0])
          OpLoad: pending_q <= '{load: 1'b1, default: 1'b0};
          OpCompute: pending_q <= '{weights: 1'b1, compute: 1'b1, default: 1'b0};
          OpStore: pending_q <= '{operands: 1'b1, drain: 1'b1, store: 1'b1, default: 1'b0};
          OpFence, OpQuery:
          pending_q <= '{weights: 1'b0, compute: 1'b0, drain: Fusion != 0, default: 1'b1};
          default:
          if (Fusion != 0 && instruction_o[7:0] == OpMark) begin
            pending_q <= '{drain: 1'b1, store: 1'b1, default: 1'b0};
          end else begin
            bad_o   <= 1'b1;
            state_q <= Ended;
          end
        endcase
      end
      Offer: if (pending_q == '0) state_q <= last_q ? Ended : Assemble;
      default: ;
    endcase
    if (rst_i) begin
      state_q <= Start;
      {box_valid_o, pending_q, beat_q, bad_o} <= '0;
    end
  end

  if (Fusion != 0) begin : g_tickets
    load_t load;
    store_t store;
    store_count_t in_dram_q, on_chip_q;
    logic [AfterBits-1:0] after;
    logic is_store, reads_chip;

    assign load = instruction_o[$bits(load_t)-1:0];
    assign store = instruction_o[$bits(store_t)-1:0];
    assign is_store = store.opcode == OpStore;
    assign after = is_store ? store.after : load.after;
    assign reads_chip = is_store ? store.residual_on_chip : load.on_chip;

    always_ff @(posedge clk_i) begin
      if (state_q == Decode) begin
        ticket_o.waits  <= after != '0;
        ticket_o.stores <= (reads_chip ? on_chip_q : in_dram_q) - store_count_t'(after) + 1'b1;
        if (is_store && store.on_chip) on_chip_q <= on_chip_q + 1'b1;
        if (is_store && !store.on_chip) in_dram_q <= in_dram_q + 1'b1;
      end
      if (rst_i) {in_dram_q, on_chip_q} <= '0;
    end

    logic unused_fields;
    assign unused_fields = ^{load, store};
  end else begin : g_no_tickets
    assign ticket_o = '0;
  end

  cnna_hold_check #(.Width(InstructionBits), .Protection(Protection)) u_instruction_check (
      .clk_i, .changes_i(beat_pop_o), .value_i(instruction_o), .alarm_o
  );
endmodule
