// Both ends of a RAM's parity. `sealed_o` is `data_i` with one more bit for each ParityGroupBits,
// and is what the RAM stores. `alarm_o` rises a cycle after `check_i` if `stored_i` has lost a bit.
// The parity is odd, so that no bit of it is a copy of the data that synthesis could merge.
// Without Protection this is a wire.
module cnna_parity
  import cnna_types_pkg::*;
#(
    parameter int Width      = 32,
    parameter int Readers    = 1,
    parameter int Protection = 0,
    localparam int SealedBits = sealed_bits(Width, Protection)
) (
    input  logic                               clk_i,
    input  logic [Width-1:0]                   data_i,
    output logic [SealedBits-1:0]              sealed_o,
    input  logic [Readers-1:0]                 check_i,
    input  logic [Readers-1:0][SealedBits-1:0] stored_i,
    output logic                               alarm_o
);
  localparam int Groups = SealedBits - Width;

  assign sealed_o[Width-1:0] = data_i;

  if (Groups > 0) begin : g_checked
    logic [Groups-1:0] parity;
    logic [Groups-1:0][Readers-1:0] wrong_q;

    for (genvar g = 0; g < Groups; g++) begin : g_group
      localparam int First = g * ParityGroupBits;
      localparam int Bits = Width - First < ParityGroupBits ? Width - First : ParityGroupBits;

      assign parity[g] = ~^data_i[First+:Bits];
      for (genvar r = 0; r < Readers; r++) begin : g_reader
        always_ff @(posedge clk_i) begin
          wrong_q[g][r] <= check_i[r] && stored_i[r][Width+g] == ^stored_i[r][First+:Bits];
        end
      end
    end
    assign sealed_o[SealedBits-1:Width] = parity;
    assign alarm_o = wrong_q != '0;
  end else begin : g_unchecked
    logic unused_inputs;
    assign unused_inputs = ^{clk_i, check_i, stored_i};
    assign alarm_o = 1'b0;
  end
endmodule
