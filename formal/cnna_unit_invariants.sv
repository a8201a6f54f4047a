// What holds within each FIFO, counter and port, wherever it stands. Each module binds itself into
// its unit, and reads the signals by their names there.

module cnna_tokens_invariants #(
    parameter int Most = 2
) (
    input logic clk_i
);
  always_ff @(posedge clk_i) begin
    in_range : assert (int'(cnna_tokens.count_q) <= Most);
    any_is_true : assert (cnna_tokens.any_o == (cnna_tokens.count_q != '0));
  end
endmodule

bind cnna_tokens cnna_tokens_invariants #(.Most(Most)) u_invariants (.clk_i);

// `places` are the two output registers and then the memory, and `live` says which hold an entry.
module cnna_fifo_invariants #(
    parameter int Width    = 32,
    parameter int Depth    = 16,
    parameter bit BlockRam = 1'b0
) (
    input logic clk_i
);
  typedef logic [$clog2(Depth)-1:0] index_t;
  typedef logic [$clog2(Depth)+1:0] count_t;

  logic [Depth+1:0][Width-1:0] places;
  logic [Depth+1:0] live;
  count_t stored, held;

  assign stored = count_t'(cnna_fifo.u_stored.count_q);
  assign held = stored + count_t'(live[0]) + count_t'(live[1]);
  assign places[1:0] = {cnna_fifo.head_q[Width-1:0], cnna_fifo.data_o};
  assign live[1:0] = {cnna_fifo.head_valid_q, BlockRam && cnna_fifo.valid_o};
  for (genvar k = 0; k < Depth; k++) begin : g_place
    assign places[2+k] = cnna_fifo.memory[k][Width-1:0];
    assign live[2+k] = count_t'(index_t'(index_t'(k) - cnna_fifo.read_q)) < stored;
  end

  always_ff @(posedge clk_i) begin
    room_is_true : assert (held + count_t'(cnna_fifo.u_room.count_q) == count_t'(Depth));
    pointers_agree : assert (cnna_fifo.write_q == cnna_fifo.read_q + index_t'(stored));
    is_full : cover (held == count_t'(Depth));
  end
endmodule

bind cnna_fifo cnna_fifo_invariants #(.Width(Width), .Depth(Depth), .BlockRam(BlockRam))
    u_invariants (.clk_i);

// What cnna_bursts_proof takes as given, here as a duty of the units around each cnna_bursts.
module cnna_box_invariants
  import cnna_types_pkg::*;
(
    input logic clk_i,
    input logic rst_i,
    input box_t box_i
);
  box_t box_q;

  always_ff @(posedge clk_i) begin
    box_q <= box_i;
    box_holds_still : assert (rst_i || cnna_bursts.state_q == '0 || box_i == box_q);
    takes_only_bursts : assert (rst_i || !cnna_bursts.take_i || cnna_bursts.burst_o.valid);
    box_is_done : cover (!rst_i && cnna_bursts.box_done_o);
  end
endmodule

bind cnna_bursts cnna_box_invariants u_box (.clk_i, .rst_i, .box_i);

// A port's credits are `room_q` or `unclaimed_q`. Either would wrap to more than the FIFO holds.
module cnna_credit_invariants #(
    parameter int FifoBeats = 256
) (
    input logic                       clk_i,
    input logic [$clog2(FifoBeats):0] credits_i
);
  in_range : assert property (@(posedge clk_i) int'(credits_i) <= FifoBeats);
endmodule

bind cnna_reader cnna_credit_invariants #(.FifoBeats(FifoBeats))
    u_credits (.clk_i, .credits_i(room_q));
bind cnna_writer cnna_credit_invariants #(.FifoBeats(FifoBeats))
    u_credits (.clk_i, .credits_i(unclaimed_q));
