// Keeps the counters as they stood when the array finished each accumulator slot, for MARK.
// `marked_o` is of the latest slot that has been retired: whose last result has left the drain.
module cnna_snapshots
  import cnna_pkg::*;
(
    input  logic      clk_i,
    input  logic      rst_i,
    input  counters_t counters_i,
    input  logic      ends_slot_i,  // with the activity of the slot's last cycle
    input  logic      retires_i,
    output counters_t marked_o
);
  // Enough for the marked slot, the two in use, and those whose results are still in the drain.
  localparam int Depth = 16;
  localparam int CountingCycles = 2;  // of cnna_counters

  logic [$bits(counters_t)-1:0] snapshots[Depth];
  logic [$clog2(Depth)-1:0] write_q, read_q;
  logic counted;

  cnna_delay #(.Cycles(CountingCycles)) u_counted (.clk_i, .data_i(ends_slot_i), .data_o(counted));

  always_ff @(posedge clk_i) if (counted) snapshots[write_q] <= counters_i;

  always_ff @(posedge clk_i) begin
    if (counted) write_q <= write_q + 1'b1;
    if (retires_i) read_q <= read_q + 1'b1;
    if (rst_i) begin
      write_q <= '0;
      read_q  <= '1;
    end
  end

  assign marked_o = snapshots[read_q];
endmodule
