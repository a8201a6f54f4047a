// For Yosys's `techmap`. A cover is reached if the assertion of its opposite fails.
module \$cover (input A, input EN);
  \$assert _TECHMAP_REPLACE_ (.A(!A), .EN(EN));
endmodule
