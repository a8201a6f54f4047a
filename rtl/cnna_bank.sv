// A RAM for maps, with output registers: data follows its index by two cycles. It has one reader
// beside its writer, or else two, of which the second shares the writer's port and so must not read
// during a write. Reading an index in the cycle of its write is not defined.
// `check_i` comes with a read whose word has been written, and so has a parity to check.
// `spoils_i` comes with a write whose word is damaged already, and gives it the wrong parity.
module cnna_bank
  import cnna_types_pkg::*;
#(
    parameter int Width      = 32,
    parameter int Depth      = 512,
    parameter int Readers    = 1,
    parameter int Uram       = 0,
    parameter int Protection = 0,
    localparam int IndexBits = $clog2(Depth)
) (
    input  logic                 clk_i,
    output logic                 alarm_o,
    input  logic                 write_i,
    input  logic [IndexBits-1:0] write_index_i,
    input  logic [    Width-1:0] write_data_i,
    input  logic                 spoils_i,
    input  logic                 read_i,
    input  logic [  Readers-1:0] check_i,
    input  logic [IndexBits-1:0] read_index_i[Readers],
    output logic [    Width-1:0] read_data_o [Readers]
);
  localparam int SealedBits = sealed_bits(Width, Protection);

  // Only an attribute tells these apart, and not every tool takes a parameter as its value.
  if (Uram != 0) begin : g_memory
    (* no_rw_check, ram_style = "ultra" *) logic [SealedBits-1:0] words[Depth];
  end else if (Protection != 0 && Readers == 2 && Depth <= 128) begin : g_memory
    // Without its parity so small a RAM goes into LUTs, and with it would take whole block RAMs.
    (* no_rw_check, ram_style = "distributed" *) logic [SealedBits-1:0] words[Depth];
  end else begin : g_memory
    (* no_rw_check *) logic [SealedBits-1:0] words[Depth];
  end

  logic [SealedBits-1:0] sound, sealed, first_q;
  logic [Readers-1:0][SealedBits-1:0] output_q;
  logic [Readers-1:0] checks;

  always_ff @(posedge clk_i) begin
    output_q[0] <= first_q;
    if (read_i) first_q <= g_memory.words[read_index_i[0]];
  end

  if (Readers == 2) begin : g_shared_port
    logic [IndexBits-1:0] index;
    logic [SealedBits-1:0] second_q;

    assign index = write_i ? write_index_i : read_index_i[1];

    always_ff @(posedge clk_i) begin
      output_q[1] <= second_q;
      if (write_i) g_memory.words[index] <= sealed;
      else if (read_i) second_q <= g_memory.words[index];
    end
  end else begin : g_write_port
    always_ff @(posedge clk_i) if (write_i) g_memory.words[write_index_i] <= sealed;
  end

  for (genvar r = 0; r < Readers; r++) begin : g_reader
    assign read_data_o[r] = output_q[r][Width-1:0];
  end

  cnna_delay #(.Width(Readers), .Cycles(Protection != 0 ? 2 : 0)) u_checks (
      .clk_i, .data_i(check_i), .data_o(checks)
  );
  cnna_parity #(.Width(Width), .Readers(Readers), .Protection(Protection)) u_parity (
      .clk_i, .data_i(write_data_i), .sealed_o(sound), .check_i(checks), .stored_i(output_q),
      .alarm_o
  );
  assign sealed = sound ^ SealedBits'(spoils_i) << Width;
endmodule
