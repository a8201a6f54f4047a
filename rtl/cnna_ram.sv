// A simple dual-port RAM with an output register: data follows its address by two cycles.
// Reading an address in the cycle of its write is not defined.
// `check_i` comes with a read whose word has been written, and so has a parity to check.
module cnna_ram
  import cnna_types_pkg::*;
#(
    parameter int Width      = 32,
    parameter int Depth      = 512,
    parameter int Protection = 0,
    localparam int IndexBits = $clog2(Depth)
) (
    input  logic                 clk_i,
    output logic                 alarm_o,
    input  logic                 write_i,
    input  logic [IndexBits-1:0] write_index_i,
    input  logic [    Width-1:0] write_data_i,
    input  logic                 read_i,
    input  logic                 check_i,
    input  logic [IndexBits-1:0] read_index_i,
    output logic [    Width-1:0] read_data_o
);
  localparam int SealedBits = sealed_bits(Width, Protection);

  (* no_rw_check *) logic [SealedBits-1:0] memory[Depth];
  logic [SealedBits-1:0] sealed, data_q, output_q;
  logic checks;

  always_ff @(posedge clk_i) begin
    output_q <= data_q;
    if (read_i) data_q <= memory[read_index_i];
    if (write_i) memory[write_index_i] <= sealed;
  end
  assign read_data_o = output_q[Width-1:0];

  cnna_delay #(.Cycles(Protection != 0 ? 2 : 0)) u_checks (
      .clk_i, .data_i(check_i), .data_o(checks)
  );
  cnna_parity #(.Width(Width), .Protection(Protection)) u_parity (
      .clk_i, .data_i(write_data_i), .sealed_o(sealed), .check_i(checks), .stored_i(output_q),
      .alarm_o
  );
endmodule
