// Queues boxes in the scratchpad, and offers the indices of their words in order, one a cycle. Each
// box first waits for its ticket.
module cnna_ring_reader
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int Words      = 4096,
    parameter int Protection = 0
) (
    input  logic                     clk_i,
    input  logic                     rst_i,
    output logic                     alarm_o,
    input  logic                     push_i,
    input  chip_box_t                box_i,
    output logic                     room_o,
    input  store_count_t             completed_i,
    output logic                     valid_o,
    output logic [$clog2(Words)-1:0] index_o,
    output logic                     last_o,
    input  logic                     take_i
);
  chip_box_t box;
  logic [2:0] at_end;
  logic queued, pop;

  assign last_o = &at_end;
  assign pop = take_i && last_o;

  cnna_fifo #(.Width($bits(chip_box_t)), .Depth(QueueDepth), .Protection(Protection)) u_queue (
      .clk_i, .rst_i, .push_i, .data_i(box_i), .room_o, .valid_o(queued), .data_o(box), .pop_i(pop),
      .alarm_o
  );
  cnna_wait u_wait (
      .clk_i, .valid_i(queued), .ticket_i(box.ticket), .completed_i, .pop_i(pop), .over_o(valid_o)
  );
  cnna_nest #(.Levels(3)) u_words (
      .clk_i, .load_i(!valid_o), .step_i(take_i), .at_end_o(at_end),
      .counts_m1_i({box.planes_m1, box.rows_m1, box.columns_m1})
  );
  cnna_ring #(.Words(Words)) u_index (
      .clk_i, .load_i(!valid_o), .rings_i(box.rings), .step_i(take_i), .at_end_i(at_end[1:0]),
      .index_o
  );
endmodule
