// Why each port keeps AXI's rules and comes to rest: what its counters and FIFOs hold is just what
// the bus has seen. The work that is left only shrinks after a halt.
`define HELD(fifo) count_t'(fifo.u_invariants.held)
`define IN_BOUNDS(bursts) (!bursts.burst_o.valid || bursts.beats_m1_q <= bursts.to_boundary_m1)

`define READER(port, reader) \
  if (1) begin : port``_reads \
    count_t open, asking, beat, owed; \
    logic [MostOpenBursts-1:0][7:0] lens; \
    assign lens = cnna_core.u_surroundings.u_``port.u_open.lens_q; \
    assign open = count_t'(cnna_core.u_surroundings.u_``port.open); \
    assign beat = count_t'(cnna_core.u_surroundings.u_``port.beat_q); \
    assign asking = count_t'(cnna_core.reader.ar_o.valid); \
    assign owed = beats_of(lens, open) - beat \
        + (asking != 0 ? count_t'(cnna_core.reader.ar_o.beats_m1) + 1'b1 : '0); \
    always_ff @(posedge clk_i) begin \
      seen : assert (open == count_t'(cnna_core.u_monitor.u_``port``_ar.open_q) \
          && are_lengths(lens, open) && beat <= count_t'(lens[0])); \
      if (!idle_i) begin \
        sized : assert (`IN_BOUNDS(cnna_core.reader.u_bursts)); \
        bursts : assert (count_t'(cnna_core.reader.u_open.count_q) \
            == open + asking + count_t'(cnna_core.reader.beat_last_q)); \
        ends : assert (`HELD(cnna_core.reader.u_ends_box) \
            == count_t'(cnna_core.reader.u_open.count_q)); \
        beats : assert (owed + count_t'(cnna_core.reader.beat_valid_q) \
            + `HELD(cnna_core.reader.u_beats) + count_t'(cnna_core.reader.room_q) \
            == count_t'(cnna_core.reader.FifoBeats)); \
        work : assert (!halt_i || count_t'(`REST.u_``port.cycles_q) + owed + asking \
            + count_t'(cnna_core.reader.any_open) < `REST.u_``port.MostCycles); \
      end \
    end \
  end

module cnna_port_ledgers
  import cnna_pkg::*;
#(
    parameter int BurstBeats  = 16,
    parameter int WeightPorts = 1,
    parameter int Fusion      = 0
) (
    input logic clk_i,
    input logic halt_i,
    input logic idle_i
);
  typedef logic [9:0] count_t;
  typedef logic [MostOpenBursts-1:0][7:0] lens_t;

  function automatic count_t beats_of(lens_t lens, count_t count);
    beats_of = count;
    for (int k = 0; k < MostOpenBursts; k++) beats_of += count_t'(lens[k]);
  endfunction

  function automatic logic are_lengths(lens_t lens, count_t count);
    are_lengths = count <= MostOpenBursts;
    for (int k = 0; k < MostOpenBursts; k++) are_lengths &= lens[k] < (k < count ? BurstBeats : 1);
  endfunction

  `define REST cnna_core.u_rest
  `READER(program, u_program)
  `READER(weights, u_weights.g_port[0].u_reader)
  `READER(maps, u_maps)
  `READER(results, u_operands)
  if (WeightPorts == 2) begin : g_second
    `define REST cnna_core.u_rest.g_second
    `READER(weights2, u_weights.g_port[1].u_reader)
  end

  if (1) begin : writes
    `define WRITER cnna_core.u_writer
    `define SEEN cnna_core.u_monitor.u_results_w
    count_t open, asking, unmatched, announced, unsent, owed, claimed;
    lens_t seen_lens, lens;  // of the bursts whose data is not all sent
    logic head, waking;

    assign open = count_t'(`WRITER.u_open.count_q);
    assign asking = count_t'(`WRITER.aw_o.valid);
    assign unmatched = count_t'(`SEEN.unmatched);
    assign announced = `SEEN.announced ? unmatched : '0;
    assign unsent = `HELD(`WRITER.u_lengths);
    assign owed = count_t'(cnna_core.u_surroundings.owed_q);
    assign seen_lens = `SEEN.u_unmatched.lens_q;
    assign head = `WRITER.u_lengths.head_valid_q;
    assign waking = unsent != 0 && !head;
    assign claimed = beats_of(lens, unsent) - count_t'(`WRITER.beat_q);

    for (genvar k = 0; k < MostOpenBursts; k++) begin : g_burst
      logic [$clog2(MostOpenBursts)-1:0] place;
      assign place = `WRITER.u_lengths.read_q + k - head;
      assign lens[k] = k >= unsent ? '0
          : k == 0 && head ? `WRITER.u_lengths.head_q : `WRITER.u_lengths.memory[place];
      as_announced : assert property (@(posedge clk_i) idle_i || k >= unsent
          || lens[k] == (k < announced ? seen_lens[k] : `WRITER.aw_o.beats_m1));
    end

    always_ff @(posedge clk_i) begin
      seen : assert (count_t'(cnna_core.u_monitor.u_results_aw.open_q) == owed + announced
          && are_lengths(seen_lens, unmatched));
      if (!idle_i) begin
        sized : assert (`IN_BOUNDS(`WRITER.u_bursts));
        bursts : assert (open == asking + owed + announced
            && open + count_t'(`WRITER.u_may_open.count_q) == MostOpenBursts);
        lengths : assert (unsent + count_t'(`SEEN.sent) == announced + asking);
        data_ahead : assert (!`SEEN.sent
            || (unmatched == 1 && asking == 1 && seen_lens[0] == `WRITER.aw_o.beats_m1));
        beat : assert (`WRITER.beat_q == `SEEN.beat_q && `WRITER.beat_q <= lens[0]);
        beats : assert (claimed + count_t'(`WRITER.unclaimed_q) == `HELD(`WRITER.u_beats));
        work : assert (!halt_i || count_t'(cnna_core.u_rest.u_writes.cycles_q) + claimed + asking
            + open + count_t'(waking) < cnna_core.u_rest.u_writes.MostCycles);
      end
    end

    if (Fusion != 0) begin : g_fusion
      ends : assert property (@(posedge clk_i)
          idle_i || `HELD(`WRITER.g_counted.u_ends_store) == open);
    end
  end
endmodule

`undef HELD
`undef READER

bind cnna_core cnna_port_ledgers #(
    .BurstBeats(BurstBeats), .WeightPorts(WeightPorts), .Fusion(Fusion)
) u_ports (
    .clk_i(aclk), .halt_i(halt), .idle_i(rst)
);
