// The rules of an AXI4-Lite slave: it takes each request, and then answers it once, with OKAY.
module cnna_control_rules (
    input logic        clk_i,
    input logic        rst_i,
    input logic        offers_write_i,  // both its address and its data
    input logic        takes_address_i,
    input logic        takes_data_i,
    input logic        bvalid_i,
    input logic        bready_i,
    input logic [ 1:0] bresp_i,
    input logic        offers_read_i,
    input logic        takes_read_i,
    input logic        rvalid_i,
    input logic        rready_i,
    input logic [31:0] rdata_i,
    input logic [ 1:0] rresp_i
);
  logic [1:0] addresses_q, data_q, reads_q;
  logic write_waits_q;

  cnna_channel_rules #(.Width(2)) u_b (
      .clk_i, .rst_i, .valid_i(bvalid_i), .ready_i(bready_i), .payload_i(bresp_i)
  );
  cnna_channel_rules #(.Width(34)) u_r (
      .clk_i, .rst_i, .valid_i(rvalid_i), .ready_i(rready_i), .payload_i({rdata_i, rresp_i})
  );

  always_ff @(posedge clk_i) begin
    if (rst_i) begin
      {addresses_q, data_q, reads_q, write_waits_q} <= '0;
    end else begin
      addresses_q <= addresses_q + 2'(takes_address_i) - 2'(bvalid_i && bready_i);
      data_q      <= data_q + 2'(takes_data_i) - 2'(bvalid_i && bready_i);
      reads_q     <= reads_q + 2'(takes_read_i) - 2'(rvalid_i && rready_i);
      write_waits_q <= offers_write_i && !bvalid_i && !takes_address_i;
      // The core takes one request of each kind at a time, and answers it in the next cycle.
      takes_each_write : assert (!write_waits_q || takes_address_i);
      takes_each_read : assert (!offers_read_i || rvalid_i || takes_read_i);
      answers_each_write : assert (addresses_q == 2'(bvalid_i) && data_q == 2'(bvalid_i));
      answers_each_read : assert (reads_q == 2'(rvalid_i));
      okay : assert ((!bvalid_i || bresp_i == '0) && (!rvalid_i || rresp_i == '0));
    end
  end
endmodule
