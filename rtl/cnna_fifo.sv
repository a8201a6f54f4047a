// A first-word-fall-through queue of `Depth` entries (a power of two) that moves one a cycle.
// An entry appears two cycles after its push; three with `BlockRam`, which registers the RAM's
// slow output once more.
module cnna_fifo
  import cnna_types_pkg::*;
#(
    parameter int Width      = 32,
    parameter int Depth      = 16,
    parameter bit BlockRam   = 1'b0,
    parameter int Protection = 0
) (
    input  logic             clk_i,
    input  logic             rst_i,
    output logic             alarm_o,
    input  logic             push_i,
    input  logic [Width-1:0] data_i,
    output logic             room_o,
    output logic             valid_o,
    output logic [Width-1:0] data_o,
    input  logic             pop_i
);
  localparam int SealedBits = sealed_bits(Width, Protection);

  (* no_rw_check *) logic [SealedBits-1:0] memory[Depth];
  logic [$clog2(Depth)-1:0] write_q, read_q;
  logic [SealedBits-1:0] sealed, head_q, front;
  logic stored, head_valid_q, head_leaves, read;

  assign read = stored && (!head_valid_q || head_leaves);

  cnna_tokens #(.Most(Depth)) u_stored (
      .clk_i, .rst_i, .give_i(push_i), .take_i(read), .any_o(stored)
  );
  cnna_tokens #(.Most(Depth), .AtReset(Depth)) u_room (
      .clk_i, .rst_i, .give_i(pop_i), .take_i(push_i), .any_o(room_o)
  );

  always_ff @(posedge clk_i) begin
    if (read) head_q <= memory[read_q];
    if (push_i) memory[write_q] <= sealed;
  end

  always_ff @(posedge clk_i) begin
    if (rst_i) begin
      write_q      <= '0;
      read_q       <= '0;
      head_valid_q <= 1'b0;
    end else begin
      pops_only_data : assert (valid_o || !pop_i);
      if (push_i) write_q <= write_q + 1'b1;
      if (read) read_q <= read_q + 1'b1;
      head_valid_q <= read || (head_valid_q && !head_leaves);
    end
  end

  if (BlockRam) begin : g_output_register
    assign head_leaves = head_valid_q && (!valid_o || pop_i);
    always_ff @(posedge clk_i) begin
      if (head_leaves) front <= head_q;
      valid_o <= !rst_i && (head_leaves || (valid_o && !pop_i));
    end
  end else begin : g_direct
    assign head_leaves = pop_i;
    assign valid_o     = head_valid_q;
    assign front       = head_q;
  end
  assign data_o = front[Width-1:0];

  logic [1:0] alarms;
  assign alarm_o = alarms != '0;

  cnna_parity #(.Width(Width), .Protection(Protection)) u_parity (
      .clk_i, .data_i, .sealed_o(sealed), .check_i(valid_o), .stored_i(front), .alarm_o(alarms[0])
  );
  cnna_hold_check #(.Width(2 * $clog2(Depth)), .Protection(Protection)) u_pointers_check (
      .clk_i, .changes_i(rst_i || push_i || read), .value_i({write_q, read_q}), .alarm_o(alarms[1])
  );
endmodule
