// A simple dual-port RAM of any depth, in banks with a registered multiplexer behind them: data
// follows its index by three cycles. Reading an index in the cycle of its write is not defined.
// `alarm_o` comes a cycle after a word with the wrong parity, which may be one that was never
// written.
module cnna_deep_ram
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int Width      = 128,
    parameter int Depth      = 24576,
    parameter int Uram       = 0,
    parameter int Protection = 0,
    localparam int IndexBits = $clog2(Depth)
) (
    input  logic                 clk_i,
    output logic                 alarm_o,
    input  logic                 write_i,
    input  logic [IndexBits-1:0] write_index_i,
    input  logic [    Width-1:0] write_data_i,
    input  logic                 read_i,
    input  logic [IndexBits-1:0] read_index_i,
    output logic [    Width-1:0] read_data_o
);
  localparam int Banks = (Depth + ScratchpadBankWords - 1) / ScratchpadBankWords;
  localparam int BankBits = index_bits(Banks);
  localparam int BankShift = $clog2(ScratchpadBankWords);
  localparam int SealedBits = sealed_bits(Width, Protection);

  logic [BankBits-1:0] write_bank, read_bank, data_bank;
  logic [SealedBits-1:0] sealed, choices[2**BankBits], output_q;
  logic checks;

  assign write_bank = BankBits'(write_index_i >> BankShift);
  assign read_bank  = BankBits'(read_index_i >> BankShift);

  for (genvar b = 0; b < Banks; b++) begin : g_bank
    localparam int Rest = Depth - b * ScratchpadBankWords;
    localparam int Words = Rest > ScratchpadBankWords ? ScratchpadBankWords : Rest < 2 ? 2 : Rest;
    localparam int Bits = $clog2(Words);
    logic [Bits-1:0] index[1];
    logic [SealedBits-1:0] data[1];
    logic unused_alarm;

    assign index[0] = read_index_i[Bits-1:0];
    cnna_bank #(.Width(SealedBits), .Depth(Words), .Uram(Uram)) u_ram (
        .clk_i, .write_data_i(sealed), .spoils_i(1'b0), .check_i(1'b0), .alarm_o(unused_alarm),
        .write_i      (write_i && write_bank == BankBits'(b)),
        .write_index_i(write_index_i[Bits-1:0]),
        .read_i       (read_i && read_bank == BankBits'(b)),
        .read_index_i (index),
        .read_data_o  (data)
    );
  end

  // A number past the last bank stands for another bank, which keeps the multiplexer small.
  for (genvar b = 0; b < 2 ** BankBits; b++) begin : g_choice
    localparam int Bank = b < Banks ? b : b - 2 ** (BankBits - 1);
    assign choices[b] = g_bank[Bank].data[0];
  end

  cnna_delay #(.Width(BankBits), .Cycles(2)) u_bank (
      .clk_i, .data_i(read_bank), .data_o(data_bank)
  );
  always_ff @(posedge clk_i) output_q <= choices[data_bank];
  assign read_data_o = output_q[Width-1:0];

  // One check, behind the multiplexer, serves all the banks.
  cnna_delay #(.Cycles(Protection != 0 ? 3 : 0)) u_checks (
      .clk_i, .data_i(read_i), .data_o(checks)
  );
  cnna_parity #(.Width(Width), .Protection(Protection)) u_parity (
      .clk_i, .data_i(write_data_i), .sealed_o(sealed), .check_i(checks), .stored_i(output_q),
      .alarm_o
  );
endmodule
