// Why no counter between the core's units overflows: each token is in exactly one place. A ledger
// adds those places up, and the proofs show that every cycle keeps it in balance.

// `name` has a bit for each place of a FIFO, set if it holds an entry `item` that meets `test`.
`define ENTRIES(name, fifo, item_t, test) \
  logic [$bits(cnna_core.fifo.u_invariants.live)-1:0] name; \
  for (genvar k = 0; k < $bits(name); k++) begin : g_``name \
    var item_t item; \
    assign item = cnna_core.fifo.u_invariants.places[k][$bits(item)-1:0]; \
    assign name[k] = cnna_core.fifo.u_invariants.live[k] && (test); \
  end

// A pipeline has no reset. While the core is idle, zeros run down it.
`define STARTS_EMPTY(name) \
  name``_start_empty : assert property (@(posedge clk_i) !starts || name == '0);

// `name` has a bit for each stage of a delay line, set if its `item` meets `test`.
`define STAGES(name, line, test) \
  logic [cnna_core.line.Cycles-1:0] name; \
  for (genvar k = 0; k < $bits(name); k++) begin : g_``name \
    logic [cnna_core.line.Width-1:0] item; \
    assign item = cnna_core.line.g_stage[k].data_q; \
    assign name[k] = test; \
  end \
  `STARTS_EMPTY(name)

// The top bit of an entry in a cnna_fenced_queue says that it is a fence.
`define FENCES(name, queue) \
  `ENTRIES(name, queue.u_queue, type(cnna_core.queue.u_queue.data_o), item[$high(item)])

`define N(bits) count_t'($countones(bits))
`define COUNT(tokens) count_t'(cnna_core.tokens.count_q)
`define HELD(fifo) count_t'(cnna_core.fifo.u_invariants.held)

module cnna_ledgers
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int Fusion      = 0,
    parameter bit ReadsPixels = 1'b0,
    parameter int MapFifo     = 256
) (
    input logic clk_i,
    input logic idle_i
);
  typedef logic [5:0] count_t;

  function automatic logic is_fence(logic [7:0] opcode);
    return opcode inside {OpFence, OpQuery};
  endfunction

  logic [2:0] idle_q = '1;
  logic starts;

  assign starts = idle_q[0] && !idle_i;
  always_ff @(posedge clk_i) idle_q <= {idle_q[1:0], idle_i};
  rested : assert property (@(posedge clk_i) !starts || &idle_q);
  a_run_starts : cover property (@(posedge clk_i) starts);

  store_t offered;  // by the fetch unit, to the queues in `pending`
  units_t pending;
  assign offered = cnna_core.fetched_store;
  assign pending = cnna_core.u_fetch.pending_q;

  // A fence lies in a reader's queue until the store unit has passed it, and its token is taken.
  if (1) begin : fences
    `ENTRIES(in_store, u_store.u_queue, store_t, is_fence(item.opcode))
    count_t unpassed;
    logic has_passed;

    assign has_passed = cnna_core.u_store.state_q == cnna_core.u_store.WriteReport && in_store[1];
    assign unpassed = `N({in_store, pending.store && is_fence(offered.opcode)}) - `N(has_passed)
        + `N(cnna_core.fence_passed);

    `define FENCED(name, queue, unit) \
      `FENCES(in_``name, queue) \
      always_ff @(posedge clk_i) begin \
        name : assert (idle_i || `N({in_``name, pending.unit && is_fence(offered.opcode)}) \
            == unpassed + `COUNT(queue.u_passed)); \
        name``_lag : cover (!idle_i && `COUNT(queue.u_passed) == 2); \
      end

    `FENCED(loads, u_load_boxes.u_queue, load)
    `FENCED(operands, u_operand_boxes.u_queue, operands)
    if (Fusion != 0) begin : g_fusion
      `FENCED(drain, u_drain.g_fusion.u_queue, drain)
    end
  end

  // An accumulator slot is open, on its way down the array, finished, or just freed.
  if (1) begin : slots
    `STAGES(in_array, u_compute.u_pixel, item[$bits(pixel_t)-1] && item[0])
    `define FINISHES(stage) (cnna_core.u_compute.u_accumulators.stage.valid \
        && cnna_core.u_compute.u_accumulators.stage.finishes_slot)
    logic [4:0] in_accumulators;
    logic in_sequencer;

    assign in_accumulators = {
      `FINISHES(write_q), `FINISHES(add_q), `FINISHES(pick_q), `FINISHES(wait_q), `FINISHES(read_q)
    };
    assign in_sequencer =
        cnna_core.u_compute.u_sequencer.walking_q && cnna_core.u_compute.u_sequencer.finish_q;

    always_ff @(posedge clk_i) begin
      accumulators : assert (idle_i || `COUNT(u_compute.u_sequencer.u_open_accumulators)
          + `N({in_sequencer, in_array, in_accumulators}) + `COUNT(u_drain.u_finished) == 2);
      both_filled : cover (!idle_i && `COUNT(u_compute.u_sequencer.u_full_activations) == 2);
      both_finished : cover (!idle_i && `COUNT(u_drain.u_finished) == 2 && cnna_core.slot_freed);
    end
    `STARTS_EMPTY(in_accumulators)
  end

  // A place in the writer's FIFO is free, or taken for a beat that is in the drain or in the FIFO.
  // The ledger may lose one where two beats collide, which the fences rule out.
  if (1) begin : places
    `STAGES(results, u_drain.u_window, item[1])
    count_t marks;
    logic drained;

    assign drained = cnna_core.drained_valid;
    `STARTS_EMPTY(drained)

    if (Fusion != 0) begin : g_fusion
      `STAGES(in_drain, u_drain.g_fusion.u_writes, item[1])
      assign marks = `N(in_drain);
    end else begin : g_no_marks
      assign marks = '0;
    end

    always_ff @(posedge clk_i) begin
      beats : assert (idle_i || 8'(`COUNT(u_store.u_places)) + 8'(`HELD(u_writer.u_beats))
          + 8'(marks) + 8'(`N({results, drained, cnna_core.writer_push})) <= 8'(MapFifo));
      full : cover (!idle_i && `HELD(u_writer.u_beats) == count_t'(MapFifo));
    end
  end

  if (Fusion != 0) begin : g_fusion
    // A STORE on chip lies in the store unit's queue until the drain is through with it.
    if (1) begin : stores
      `define ON_CHIP(store) (store.opcode == OpStore && store.on_chip)
      `ENTRIES(in_store, u_store.u_queue, store_t, `ON_CHIP(item))
      `ENTRIES(in_drain, u_drain.g_fusion.u_queue.u_queue, store_t, `ON_CHIP(item))
      `FENCES(fenced, u_drain.g_fusion.u_queue)
      `STAGES(ending, u_drain.g_fusion.u_writes, item[$high(item)-2])

      always_ff @(posedge clk_i) begin
        on_chip : assert (idle_i || `N({in_store, pending.store && `ON_CHIP(offered)})
            == `N({in_drain & ~fenced, pending.drain && `ON_CHIP(offered), ending})
            + `COUNT(u_store.g_fusion.u_stored));
        stored : cover (!idle_i && cnna_core.u_store.leaves_chip);
      end
    end

    // A word of the scratchpad is read only when it has a place to go. The slots' queue of fills
    // has an entry for each copy until its last word arrives.
    if (1) begin : words
      `STAGES(residuals, g_scratchpad.u_scratchpad.u_reader, item[2])
      `STAGES(last_copies, g_scratchpad.u_scratchpad.u_reader, item[0])
      `ENTRIES(copy_fills, u_load_boxes.g_fusion.u_fills, logic, item)

      always_ff @(posedge clk_i) begin
        residual : assert (idle_i || `COUNT(g_scratchpad.u_scratchpad.u_places) + `N(residuals)
            + `HELD(g_scratchpad.u_scratchpad.u_words) == count_t'(ResidualFifoWords));
        copies : assert (idle_i || `N(copy_fills)
            == `HELD(g_scratchpad.u_scratchpad.u_copies.u_queue) + `N(last_copies));
        residuals_wait : cover (!idle_i
            && `HELD(g_scratchpad.u_scratchpad.u_words) == count_t'(ResidualFifoWords));
      end
    end

    // A snapshot is kept from the end of its slot until the slot's last result has left the drain.
    // The pointers tell that number truly, so the writer never overtakes the reader.
    if (1) begin : snapshots
      `STAGES(counting, g_snapshots.u_snapshots.u_counted, item)
      `STAGES(retiring, u_drain.g_fusion.u_writes, item[0])
      count_t kept;
      logic [3:0] apart;

      assign kept = `N({slots.in_array, slots.in_accumulators, retiring}) - `N(counting)
          + `COUNT(u_drain.u_finished) - `N(cnna_core.slot_freed);
      assign apart =
          cnna_core.g_snapshots.u_snapshots.write_q - cnna_core.g_snapshots.u_snapshots.read_q;

      always_ff @(posedge clk_i) begin
        kept_balance : assert (idle_i || count_t'(apart) == kept + 1'b1);
        kept_apart : assert (idle_i || (retiring & retiring >> 1) == '0);
        kept_counted_first : assert (idle_i || (counting & ~slots.in_array[1:0]) == '0);
        three_kept : cover (!idle_i && apart == 4);
      end
    end
  end

  // A LOAD with beats lies in the pixel reader's queue until its last beat has passed.
  if (ReadsPixels) begin : pixels
    `define PIXELS cnna_core.g_pixels.u_pixels
    `ENTRIES(unread, u_load_boxes.u_queue.u_queue, load_t,
             item.opcode == OpLoad && (Fusion == 0 || !item.on_chip || item.pad_words))
    `FENCES(fenced, u_load_boxes.u_queue)
    `ENTRIES(requested, u_maps.u_ends_box, logic, item)
    `ENTRIES(arrived, u_maps.u_beats, type(cnna_core.u_maps.u_beats.data_o), item[$high(item)])
    logic resting, finishing, in_table, in_window, takes_last;

    assign resting = `PIXELS.state_q == `PIXELS.Idle;
    assign finishing = `PIXELS.state_q == `PIXELS.Finish;
    assign in_table = `PIXELS.emits_q && `PIXELS.ends_q;
    assign in_window = `PIXELS.word_valid_q && `PIXELS.word_last_q;
    assign takes_last = `PIXELS.takes && `PIXELS.ends_row && `PIXELS.rows_m1_q == '0;

    always_ff @(posedge clk_i) begin
      if (!idle_i) begin
        // As docs/internals/instructions.md demands of a LOAD with `pixels`.
        legal_row_beats : assume (!`PIXELS.load.pixels || !cnna_core.maps_pop
            || cnna_core.maps_last == takes_last);
        balance : assert (`HELD(g_pixels.u_pixels.u_loads)
            == `N({unread & ~fenced, requested, arrived, finishing}));
        head : assert (resting ? !`PIXELS.emits_q && !`PIXELS.word_valid_q
            : `PIXELS.load_valid && `PIXELS.load.pixels && `PIXELS.state_q <= `PIXELS.Finish);
        last_word : assert (`N({in_table, in_window}) == `N(finishing));
        nothing_follows : assert (!in_window || !`PIXELS.emits_q);
        finishes : cover (finishing && `PIXELS.done);
      end
    end
  end
endmodule

bind cnna_core cnna_ledgers #(.Fusion(Fusion), .ReadsPixels(ReadsPixels), .MapFifo(MapFifo))
    u_ledgers (.clk_i(aclk), .idle_i(rst));
