// The checks of a protected core raise no alarm without a cause, and miss no single flipped bit.
// A FIFO stands for all that has parity, and its pointers for all that is held.
module cnna_checks_proof
  import cnna_types_pkg::*;
#(
    parameter bit BlockRam = 1'b0,
    localparam int Width = ParityGroupBits + 5,  // a whole group, and a part of one
    localparam int SealedBits = sealed_bits(Width, FullProtection)
) (
    input logic                          clk_i,
    input logic                          rst_i,
    input logic                          offers_i,
    input logic                          wants_i,
    input logic [Width-1:0]              data_i,
    input logic [$clog2(SealedBits)-1:0] flipped_i
);
  localparam int Depth = 4;
  logic [2:0] started_q = '0;
  logic room, valid, fifo_alarm;

  cnna_fifo #(
      .Width(Width), .Depth(Depth), .BlockRam(BlockRam), .Protection(FullProtection)
  ) u_fifo (
      .clk_i, .rst_i, .alarm_o(fifo_alarm), .push_i(offers_i && room), .data_i, .room_o(room),
      .valid_o(valid), .data_o(), .pop_i(wants_i && valid)
  );

  function automatic logic is_sealed(logic [SealedBits-1:0] word);
    return ^{word[Width], word[ParityGroupBits-1:0]}
        && ^{word[Width+1], word[Width-1:ParityGroupBits]};
  endfunction

  logic [Depth+1:0] sealed;

  assign sealed[1:0] = {is_sealed(u_fifo.head_q), is_sealed(u_fifo.front)};
  for (genvar k = 0; k < Depth; k++) begin : g_place
    assign sealed[2+k] = is_sealed(u_fifo.memory[k]);
  end

  // One word, with the bit `flipped_i` turned over if it has one of that number.
  logic [SealedBits-1:0] word;
  logic word_alarm, flips_q;

  cnna_parity #(.Width(Width), .Protection(FullProtection)) u_parity (
      .clk_i, .data_i, .sealed_o(word), .check_i(1'b1),
      .stored_i(word ^ SealedBits'(1) << flipped_i), .alarm_o(word_alarm)
  );

  // Two signed bytes, and what their sum leaves.
  localparam int Cycles = residue_cycles(2, 8, 1'b1);
  residue_t residue, due;
  logic [9:0] raised_sum;

  assign raised_sum = 10'($signed(data_i[7:0])) + 10'($signed(data_i[15:8])) + 10'd258;
  cnna_residue #(.Words(2), .Width(8), .Signed(1'b1)) u_residue (
      .clk_i, .words_i(data_i[15:0]), .residue_o(residue)
  );
  cnna_delay #(.Width(2), .Cycles(Cycles)) u_due (
      .clk_i, .data_i(2'(raised_sum % 3)), .data_o(due)
  );

  always_ff @(posedge clk_i) begin
    started_q <= {started_q[1:0], 1'b1};
    flips_q   <= int'(flipped_i) < SealedBits;
    given_reset : assume (started_q[2] || rst_i);
    entries_are_sealed : assert ((u_fifo.u_invariants.live & ~sealed) == '0);
    no_false_alarm : assert (!fifo_alarm);
    sees_each_flip : assert (word_alarm == flips_q);
    residue_is_true : assert (residue == due);
    a_flip_is_seen : cover (word_alarm && valid);
  end
endmodule
