// The maps that stay on chip. The drain writes a beat a cycle, and is never refused. One word a
// cycle is read: for the residuals, which run ahead into a FIFO, or else for a LOAD's copy.
// A copy's words come ReadCycles after `copy_wanted_i` at the soonest, and must be taken. The next
// copy starts only when the last has arrived, so that `copy_wanted_i` is known to be meant for it.
// A tile that is all padding copies a word which it never uses, and which may not have been
// written. So a copy with the wrong parity raises no alarm here: `copy_spoiled_o` follows it to its
// slot.
module cnna_scratchpad
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int WordBits   = 256,  // a whole word: one pixel of all input lanes
    parameter int DataBits   = 128,
    parameter int Words      = 12288,
    parameter int Uram       = 0,
    parameter int Protection = 0
) (
    input  logic                clk_i,
    input  logic                rst_i,
    output logic                alarm_o,
    input  chip_write_t         write_i,
    input  logic [DataBits-1:0] beat_i,
    input  logic                copy_push_i,  // at most QueueDepth ahead of `copy_last_o`
    input  chip_box_t           copy_box_i,
    input  logic                copy_wanted_i,
    output logic                copy_valid_o,
    output logic                copy_last_o,
    output logic [WordBits-1:0] copy_o,
    output logic                copy_spoiled_o,  // a cycle later
    input  logic                residual_push_i,
    input  chip_box_t           residual_box_i,
    output logic                residual_room_o,
    output logic                residual_valid_o,
    output logic [WordBits-1:0] residual_o,
    input  logic                residual_pop_i
);
  localparam int IndexBits = $clog2(Words);
  localparam int ReadCycles = 4;  // the index's register, and cnna_deep_ram

  store_count_t completed_q;
  logic [WordBits-1:0] gathered_q;
  logic [IndexBits-1:0] write_index_q, read_index_q, copy_index, residual_index;
  logic write_q, read_q, arriving_q;
  logic copy_ready, copy_ends, copies, residual_ready, has_place, reads_residual, residual_arrives;
  logic unused_copy_room, unused_residual_last, unused_word_room;

  logic [3:0] alarms;
  logic spoiled, was_residual;

  cnna_delay #(.Cycles(Protection != 0 ? 1 : 0)) u_was_residual (
      .clk_i, .data_i(residual_arrives), .data_o(was_residual)
  );
  assign alarms[2] = spoiled && was_residual;
  assign copy_spoiled_o = spoiled && !was_residual;
  assign alarm_o = alarms != '0;

  cnna_ring_reader #(.Words(Words), .Protection(Protection)) u_copies (
      .clk_i, .rst_i, .push_i(copy_push_i), .box_i(copy_box_i), .room_o(unused_copy_room),
      .completed_i(completed_q),
      .valid_o(copy_ready), .index_o(copy_index), .last_o(copy_ends), .take_i(copies),
      .alarm_o(alarms[0])
  );
  cnna_ring_reader #(.Words(Words), .Protection(Protection)) u_residuals (
      .clk_i, .rst_i, .push_i(residual_push_i), .box_i(residual_box_i), .room_o(residual_room_o),
      .completed_i(completed_q),
      .valid_o(residual_ready), .index_o(residual_index), .last_o(unused_residual_last),
      .take_i(reads_residual), .alarm_o(alarms[1])
  );
  cnna_tokens #(.Most(ResidualFifoWords), .AtReset(ResidualFifoWords)) u_places (
      .clk_i, .rst_i, .give_i(residual_pop_i), .take_i(reads_residual), .any_o(has_place)
  );

  assign reads_residual = residual_ready && has_place;
  assign copies = copy_ready && copy_wanted_i && !arriving_q && !reads_residual;

  always_ff @(posedge clk_i) begin
    if (write_i.valid) gathered_q <= WordBits'({beat_i, gathered_q} >> DataBits);
    write_q       <= write_i.valid && write_i.ends_word;
    write_index_q <= IndexBits'(write_i.index);
    if (write_i.ends_store) completed_q <= completed_q + 1'b1;
    read_q       <= reads_residual || copies;
    read_index_q <= reads_residual ? residual_index : copy_index;
    arriving_q   <= (copies && copy_ends) || (arriving_q && !copy_last_o);
    if (rst_i) {completed_q, arriving_q} <= '0;
  end

  cnna_deep_ram #(.Width(WordBits), .Depth(Words), .Uram(Uram), .Protection(Protection)) u_ram (
      .clk_i, .write_i(write_q), .write_index_i(write_index_q), .write_data_i(gathered_q),
      .read_i(read_q), .read_index_i(read_index_q), .read_data_o(copy_o), .alarm_o(spoiled)
  );
  cnna_delay #(.Width(3), .Cycles(ReadCycles)) u_reader (
      .clk_i, .data_i({reads_residual, copies, copies && copy_ends}),
      .data_o({residual_arrives, copy_valid_o, copy_last_o})
  );
  cnna_fifo #(.Width(WordBits), .Depth(ResidualFifoWords), .Protection(Protection)) u_words (
      .clk_i, .rst_i, .push_i(residual_arrives), .data_i(copy_o), .room_o(unused_word_room),
      .valid_o(residual_valid_o), .data_o(residual_o), .pop_i(residual_pop_i), .alarm_o(alarms[3])
  );

  logic unused_bits;
  assign unused_bits = ^write_i.index;
endmodule
