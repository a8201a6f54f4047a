// For Yosys's `techmap`. A clock's value in a step says whether it rises at the end of that step,
// which is exact for clocks that rise together.
module \$dff #(parameter WIDTH = 1, parameter CLK_POLARITY = 1) (
    input CLK, input [WIDTH-1:0] D, output [WIDTH-1:0] Q
);
  \$ff #(.WIDTH(WIDTH)) _TECHMAP_REPLACE_ (.D(CLK ? D : Q), .Q(Q));
endmodule
