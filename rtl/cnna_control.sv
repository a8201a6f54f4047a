// The AXI4-Lite registers, and the life of a run. The other units are held in reset except
// during a run, so nothing is left over from the last one. However a run ends, `halt_o` first
// lets the open bursts finish: after done, the core touches no memory.
module cnna_control
  import cnna_pkg::*;
#(
    parameter int Protection = 0
) (
    input  logic        clk_i,
    input  logic        rst_i,
    input  logic        awvalid_i,
    input  logic [ 7:0] awaddr_i,
    input  logic        wvalid_i,
    input  logic [31:0] wdata_i,
    input  logic [ 3:0] wstrb_i,
    output logic        write_ready_o,  // AWREADY and WREADY
    output logic        bvalid_o,
    input  logic        bready_i,
    input  logic        arvalid_i,
    input  logic [ 7:0] araddr_i,
    output logic        arready_o,
    output logic        rvalid_o,
    output logic [31:0] rdata_o,
    input  logic        rready_i,
    output logic        interrupt_o,
    output address_t    program_o,
    output logic [31:0] length_o,
    output logic [31:0] cycles_o,
    output logic        units_rst_o,
    output logic        halt_o,
    input  logic        finished_i,
    input  logic        quiet_i,
    input  logic        bad_instruction_i,
    input  logic        alarm_i,
    input  logic        read_error_i,
    input  logic        write_error_i
);
  // The units' delay lines have no reset, and empty themselves in this time.
  localparam int SettleCycles = 127;

  typedef enum logic [1:0] {Idle, Running, Halting} state_e;
  state_e state_q;
  status_e status_q, fault;

  logic [63:0] program_q;
  logic [31:0] length_q;
  logic [1:0] interrupt_enable_q, interrupt_status_q;
  logic [$clog2(SettleCycles+1)-1:0] settling_q;
  logic start_q, done_q, abort_q, global_interrupt_q, read_error_q, write_error_q;
  logic starts, ends, read, soft_error;

  cnna_delay #(.Cycles(Protection != 0 ? 1 : 0)) u_alarm (
      .clk_i, .data_i(Protection != 0 && alarm_i), .data_o(soft_error)
  );

  assign starts = state_q == Idle && start_q && settling_q == '0;
  assign ends = state_q == Halting && quiet_i;
  assign halt_o = state_q == Halting;
  assign arready_o = !rvalid_o;
  assign read = arvalid_i && arready_o;

  always_comb begin
    fault = StatusOk;
    if (abort_q) fault = StatusAborted;
    if (bad_instruction_i) fault = StatusBadInstruction;
    if (write_error_q) fault = StatusWriteError;
    if (read_error_q) fault = StatusReadError;
    if (soft_error) fault = StatusSoftError;
  end

  always_ff @(posedge clk_i) begin
    read_error_q  <= read_error_i;
    write_error_q <= write_error_i;
    if (settling_q != '0) settling_q <= settling_q - 1'b1;
    if (state_q != Idle) begin
      cycles_o <= cycles_o + 1'b1;
      if (status_q == StatusOk) status_q <= fault;
    end
    if (starts) begin
      state_q     <= Running;
      status_q    <= StatusOk;
      cycles_o    <= '0;
      units_rst_o <= 1'b0;
      program_o   <= program_q[AddressBits-1:0];
      length_o    <= length_q;
    end
    if (state_q == Running && (finished_i || fault != StatusOk)) state_q <= Halting;
    if (ends || rst_i) begin
      state_q     <= Idle;
      units_rst_o <= 1'b1;
      settling_q  <= '1;
    end
    if (rst_i) begin
      status_q <= StatusOk;
      cycles_o <= '0;
    end
  end

  // A narrow access carries the address of its first byte.
  function automatic logic [7:0] register_at(logic [7:0] address);
    return address & ~8'd3;
  endfunction

  function automatic logic [31:0] merged(logic [31:0] old);
    for (int k = 0; k < 4; k++) merged[8*k+:8] = wstrb_i[k] ? wdata_i[8*k+:8] : old[8*k+:8];
  endfunction

  always_ff @(posedge clk_i) begin
    write_ready_o <= awvalid_i && wvalid_i && !write_ready_o && !bvalid_o;
    bvalid_o <= write_ready_o || (bvalid_o && !bready_i);
    if (starts) start_q <= 1'b0;
    if (state_q == Idle && !start_q) abort_q <= 1'b0;
    if (starts || (read && register_at(araddr_i) == RegControl)) done_q <= 1'b0;

    if (write_ready_o) begin
      case (register_at(awaddr_i))
        RegControl: if (wstrb_i[0] && wdata_i[0]) start_q <= 1'b1;
        RegGlobalInterrupt: if (wstrb_i[0]) global_interrupt_q <= wdata_i[0];
        RegInterruptEnable: if (wstrb_i[0]) interrupt_enable_q <= wdata_i[1:0];
        RegInterruptStatus: if (wstrb_i[0]) interrupt_status_q <= interrupt_status_q ^ wdata_i[1:0];
        RegProgramLow: program_q[31:0] <= merged(program_q[31:0]);
        RegProgramHigh: program_q[63:32] <= merged(program_q[63:32]);
        RegLength: length_q <= merged(length_q);
        RegAbort: if (wstrb_i[0] && wdata_i[0]) abort_q <= 1'b1;
        default: ;
      endcase
    end
    if (ends) begin
      done_q <= 1'b1;
      interrupt_status_q <= interrupt_status_q | interrupt_enable_q;
    end
    interrupt_o <= global_interrupt_q && interrupt_status_q != '0;

    if (rst_i) begin
      {write_ready_o, bvalid_o, start_q, done_q, abort_q, interrupt_o} <= '0;
      {global_interrupt_q, interrupt_enable_q, interrupt_status_q, program_q, length_q} <= '0;
    end
  end

  always_ff @(posedge clk_i) begin
    rvalid_o <= !rst_i && (read || (rvalid_o && !rready_i));
    if (read) begin
      case (register_at(araddr_i))
        RegControl: rdata_o <= 32'({done_q, state_q == Idle && !start_q, done_q, start_q});
        RegGlobalInterrupt: rdata_o <= 32'(global_interrupt_q);
        RegInterruptEnable: rdata_o <= 32'(interrupt_enable_q);
        RegInterruptStatus: rdata_o <= 32'(interrupt_status_q);
        RegProgramLow: rdata_o <= program_q[31:0];
        RegProgramHigh: rdata_o <= program_q[63:32];
        RegLength: rdata_o <= length_q;
        RegStatus: rdata_o <= 32'(status_q);
        RegCycles: rdata_o <= cycles_o;
        default: rdata_o <= '0;
      endcase
    end
  end
endmodule
