// What each unit is doing agrees with the instruction at the head of its queue. The ledgers, and
// the proof that boxes hold still, rest on these facts.
`define IS(unit, state) (cnna_core.unit.state_q == cnna_core.unit.state)
`define HAS_BOX(port) (cnna_core.port.box_valid_i || !`IS(port.u_bursts, Idle))

module cnna_heads
  import cnna_pkg::*;
  import cnna_types_pkg::*;
(
    input logic clk_i,
    input logic idle_i
);
  load_t fetched, load;
  store_t store;
  logic is_fence, copies_only;

  assign fetched = cnna_core.fetched_load;
  assign load = cnna_core.u_load_boxes.load;
  assign store = cnna_core.u_store.store;
  assign is_fence = store.opcode inside {OpFence, OpQuery};
  assign copies_only = cnna_core.u_load_boxes.on_chip && !load.pad_words;

  always_ff @(posedge clk_i) begin
    if (!idle_i) begin
      // As docs/internals/instructions.md demands of a LOAD with `pixels`.
      legal_source : assume (!cnna_core.u_fetch.pending_q.load || fetched.opcode != OpLoad
          || !fetched.pixels || !(fetched.on_chip || fetched.pad_words));

      fetch_offers : assert (cnna_core.u_fetch.pending_q == '0 || `IS(u_fetch, Offer));

      loads_opcode : assert (!cnna_core.u_load_boxes.valid || load.opcode == OpLoad);
      loads_pop : assert (!cnna_core.u_load_boxes.pop || cnna_core.u_load_boxes.valid);
      loads_box : assert (!`HAS_BOX(u_maps) || (cnna_core.u_load_boxes.valid && !copies_only));

      operands_pop : assert (!cnna_core.u_operand_boxes.pop || cnna_core.u_operand_boxes.valid);
      operands_box : assert (!`HAS_BOX(u_operands)
          || (cnna_core.u_operand_boxes.valid && cnna_core.u_operand_boxes.started_q));

      drain_opcode : assert (!cnna_core.u_drain.valid || cnna_core.u_drain.is_mark
          || cnna_core.u_drain.store.opcode == OpStore);
      drain_state : assert (`IS(u_drain, Idle)
          || (cnna_core.u_drain.valid && !cnna_core.u_drain.is_mark));

      store_opcode : assert (!cnna_core.u_store.valid || is_fence || cnna_core.u_store.is_mark
          || store.opcode == OpStore);
      store_state : assert (`IS(u_store, Idle) || (cnna_core.u_store.valid && (
          `IS(u_store, Store) ? store.opcode == OpStore && !cnna_core.u_store.on_chip
          : is_fence || (`IS(u_store, WriteReport) && cnna_core.u_store.is_mark))));
      store_box : assert (!`HAS_BOX(u_writer) || cnna_core.writer_box_valid);

      // cnna_handover_proof drives the array with these delays.
      array_timing : assert (cnna_core.u_compute.ToArrayCycles == 4
          && cnna_core.u_compute.ToWriteCycles == 2 + write_cycles(
              cnna_core.u_compute.ChainRows, cnna_core.Pairing, cnna_core.u_compute.Pixels));

      a_queue_is_full : cover (!cnna_core.room.store && cnna_core.u_fetch.pending_q.store);
    end
  end
endmodule

`undef IS
`undef HAS_BOX

bind cnna_core cnna_heads u_heads (.clk_i(aclk), .idle_i(rst));
