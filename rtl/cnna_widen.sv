// Sign-extends the pieces of a beat that one write of cnna_weight_loader needs, in one cycle.
// Strip s of the array takes `weights_o[s % Buses]`. A sweep starts at a multiple of its width, so
// its strips are on different buses.
module cnna_widen
  import cnna_types_pkg::*;
#(
    parameter int WordBits   = 16,
    parameter int StripLanes = 8,
    parameter int Buses      = 4
) (
    input  logic                                clk_i,
    input  logic [StripLanes*WordBits-1:0]      beat_i,
    input  pieces_t                             pieces_i,
    output logic [StripLanes-1:0][WordBits-1:0] weights_o[Buses]
);
  localparam int Nibbles = WordBits / 4;
  localparam int Bytes = WordBits / 8;

  logic [Nibbles-1:0][StripLanes-1:0][3:0] nibbles;
  logic [Bytes-1:0][StripLanes-1:0][7:0] bytes;

  assign {nibbles, bytes} = {2{beat_i}};

  for (genvar k = 0; k < Buses; k++) begin : g_bus
    logic [1:0] piece;
    assign piece = pieces_i.first | 2'(k) & pieces_i.count_m1;

    for (genvar l = 0; l < StripLanes; l++) begin : g_lane
      always_ff @(posedge clk_i) begin
        weights_o[k][l] <= beat_i[l*WordBits+:WordBits];
        if (pieces_i.of_bytes) weights_o[k][l] <= WordBits'($signed(bytes[32'(piece)%Bytes][l]));
        if (pieces_i.of_nibbles) begin
          weights_o[k][l] <= WordBits'($signed(nibbles[32'(piece)%Nibbles][l]));
        end
      end
    end
  end
endmodule
