// An instruction queue for a unit that reads maps. It keeps FENCE and QUERY to itself, and holds
// what follows each until the store unit has passed that instruction too.
module cnna_fenced_queue
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int Width      = 32,
    parameter int Protection = 0
) (
    input  logic             clk_i,
    input  logic             rst_i,
    output logic             alarm_o,
    input  logic             push_i,
    input  logic [Width-1:0] instruction_i,
    output logic             room_o,
    input  logic             fence_passed_i,
    output logic             valid_o,
    output logic [Width-1:0] instruction_o,
    input  logic             pop_i
);
  logic valid, is_fence, passed, crosses;

  cnna_fifo #(.Width(Width + 1), .Depth(QueueDepth), .Protection(Protection)) u_queue (
      .clk_i, .rst_i, .push_i, .room_o,
      .data_i ({instruction_i[7:0] inside {OpFence, OpQuery}, instruction_i}),
      .valid_o(valid),
      .data_o ({is_fence, instruction_o}),
      .pop_i  (pop_i || crosses),
      .alarm_o
  );
  // The store unit may also have passed the fence that is still being offered to this queue.
  cnna_tokens #(.Most(QueueDepth + 1)) u_passed (
      .clk_i, .rst_i, .give_i(fence_passed_i), .take_i(crosses), .any_o(passed)
  );

  assign crosses = valid && is_fence && passed;
  assign valid_o = valid && !is_fence;
endmodule
