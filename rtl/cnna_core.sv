// The accelerator. In docs/internals/, core.md has its picture and instructions.md its contract.
// Ports are named so that Vivado infers the interfaces. Each master uses one ID, full-width
// incrementing bursts of at most BurstBeats, and is always ready for a response.
// Only a pumped core uses `aclk2x`, which must rise with `aclk` and once between. Only one with two
// WeightPorts uses m_axi_weights2.
module cnna_core
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int WordBits          = 16,
    parameter int InLanes           = 16,
    parameter int OutLanes          = 16,
    parameter int ActivationKib     = 256,
    parameter int AccumulatorPixels = 512,
    parameter int AxiBits           = 128,
    parameter int BurstBeats        = 16,
    parameter int ProductsPerDsp    = 1,
    parameter int Pairing           = 0,
    parameter int Pumping           = 0,
    parameter int WeightPorts       = 1,
    parameter int ActivationUram    = 0,
    parameter int Gating            = 1,
    parameter int Fusion            = 0,
    parameter int DepthwiseTaps     = 1,
    parameter int PixelReader       = 0,
    parameter int Protection        = 0,
    // As Config.map_port_bits and Config.weight_port_bits have them.
    localparam int MapBits = common_beat(AxiBits, InLanes * WordBits),
    localparam int WeightBits = common_beat(AxiBits, OutLanes * WordBits / WeightPorts)
) (
    input  logic                   aclk,
    input  logic                   aclk2x,
    input  logic                   aresetn,
    output logic                   irq,

    input  logic                   s_axi_control_awvalid,
    output logic                   s_axi_control_awready,
    input  logic [            7:0] s_axi_control_awaddr,
    input  logic                   s_axi_control_wvalid,
    output logic                   s_axi_control_wready,
    input  logic [           31:0] s_axi_control_wdata,
    input  logic [            3:0] s_axi_control_wstrb,
    output logic                   s_axi_control_bvalid,
    input  logic                   s_axi_control_bready,
    output logic [            1:0] s_axi_control_bresp,
    input  logic                   s_axi_control_arvalid,
    output logic                   s_axi_control_arready,
    input  logic [            7:0] s_axi_control_araddr,
    output logic                   s_axi_control_rvalid,
    input  logic                   s_axi_control_rready,
    output logic [           31:0] s_axi_control_rdata,
    output logic [            1:0] s_axi_control_rresp,

    output logic                   m_axi_program_arvalid,
    input  logic                   m_axi_program_arready,
    output logic                   m_axi_program_arid,
    output logic [AddressBits-1:0] m_axi_program_araddr,
    output logic [            7:0] m_axi_program_arlen,
    output logic [            2:0] m_axi_program_arsize,
    output logic [            1:0] m_axi_program_arburst,
    output logic [            3:0] m_axi_program_arcache,
    output logic [            2:0] m_axi_program_arprot,
    input  logic                   m_axi_program_rvalid,
    output logic                   m_axi_program_rready,
    input  logic                   m_axi_program_rid,
    input  logic [    AxiBits-1:0] m_axi_program_rdata,
    input  logic [            1:0] m_axi_program_rresp,
    input  logic                   m_axi_program_rlast,

    output logic                   m_axi_weights_arvalid,
    input  logic                   m_axi_weights_arready,
    output logic                   m_axi_weights_arid,
    output logic [AddressBits-1:0] m_axi_weights_araddr,
    output logic [            7:0] m_axi_weights_arlen,
    output logic [            2:0] m_axi_weights_arsize,
    output logic [            1:0] m_axi_weights_arburst,
    output logic [            3:0] m_axi_weights_arcache,
    output logic [            2:0] m_axi_weights_arprot,
    input  logic                   m_axi_weights_rvalid,
    output logic                   m_axi_weights_rready,
    input  logic                   m_axi_weights_rid,
    input  logic [ WeightBits-1:0] m_axi_weights_rdata,
    input  logic [            1:0] m_axi_weights_rresp,
    input  logic                   m_axi_weights_rlast,

    output logic                   m_axi_weights2_arvalid,
    input  logic                   m_axi_weights2_arready,
    output logic                   m_axi_weights2_arid,
    output logic [AddressBits-1:0] m_axi_weights2_araddr,
    output logic [            7:0] m_axi_weights2_arlen,
    output logic [            2:0] m_axi_weights2_arsize,
    output logic [            1:0] m_axi_weights2_arburst,
    output logic [            3:0] m_axi_weights2_arcache,
    output logic [            2:0] m_axi_weights2_arprot,
    input  logic                   m_axi_weights2_rvalid,
    output logic                   m_axi_weights2_rready,
    input  logic                   m_axi_weights2_rid,
    input  logic [ WeightBits-1:0] m_axi_weights2_rdata,
    input  logic [            1:0] m_axi_weights2_rresp,
    input  logic                   m_axi_weights2_rlast,

    output logic                   m_axi_maps_arvalid,
    input  logic                   m_axi_maps_arready,
    output logic                   m_axi_maps_arid,
    output logic [AddressBits-1:0] m_axi_maps_araddr,
    output logic [            7:0] m_axi_maps_arlen,
    output logic [            2:0] m_axi_maps_arsize,
    output logic [            1:0] m_axi_maps_arburst,
    output logic [            3:0] m_axi_maps_arcache,
    output logic [            2:0] m_axi_maps_arprot,
    input  logic                   m_axi_maps_rvalid,
    output logic                   m_axi_maps_rready,
    input  logic                   m_axi_maps_rid,
    input  logic [    MapBits-1:0] m_axi_maps_rdata,
    input  logic [            1:0] m_axi_maps_rresp,
    input  logic                   m_axi_maps_rlast,

    output logic                   m_axi_results_arvalid,
    input  logic                   m_axi_results_arready,
    output logic                   m_axi_results_arid,
    output logic [AddressBits-1:0] m_axi_results_araddr,
    output logic [            7:0] m_axi_results_arlen,
    output logic [            2:0] m_axi_results_arsize,
    output logic [            1:0] m_axi_results_arburst,
    output logic [            3:0] m_axi_results_arcache,
    output logic [            2:0] m_axi_results_arprot,
    input  logic                   m_axi_results_rvalid,
    output logic                   m_axi_results_rready,
    input  logic                   m_axi_results_rid,
    input  logic [    MapBits-1:0] m_axi_results_rdata,
    input  logic [            1:0] m_axi_results_rresp,
    input  logic                   m_axi_results_rlast,
    output logic                   m_axi_results_awvalid,
    input  logic                   m_axi_results_awready,
    output logic                   m_axi_results_awid,
    output logic [AddressBits-1:0] m_axi_results_awaddr,
    output logic [            7:0] m_axi_results_awlen,
    output logic [            2:0] m_axi_results_awsize,
    output logic [            1:0] m_axi_results_awburst,
    output logic [            3:0] m_axi_results_awcache,
    output logic [            2:0] m_axi_results_awprot,
    output logic                   m_axi_results_wvalid,
    input  logic                   m_axi_results_wready,
    output logic [    MapBits-1:0] m_axi_results_wdata,
    output logic [  MapBits/8-1:0] m_axi_results_wstrb,
    output logic                   m_axi_results_wlast,
    input  logic                   m_axi_results_bvalid,
    output logic                   m_axi_results_bready,
    input  logic                   m_axi_results_bid,
    input  logic [            1:0] m_axi_results_bresp
);
  localparam int SumBits = WordBits > 8 ? 48 : 32;
  localparam int WordShift = $clog2(InLanes * WordBits / MapBits);  // from words to beats
  // As Config.slot_words, Config.scratchpad_words and Config.block_taps have them.
  localparam int ActivationWords = ActivationKib * 1024 * 8 / (InLanes * WordBits);
  localparam int SlotWords = slot_words(ActivationWords, Fusion);
  localparam int ScratchpadWords = ActivationWords - 2 * SlotWords;
  localparam int Taps = DepthwiseTaps < InLanes / 2 ? DepthwiseTaps : InLanes / 2;
  localparam bit ReadsPixels = PixelReader != 0 && InLanes >= PixelBytes;
  localparam int MapFifo = BurstBeats > ShortBurstBeats ? DeepMapFifoBeats : MapFifoBeats;
  localparam int FetchBurst = BurstBeats < FetchBurstBeats ? BurstBeats : FetchBurstBeats;

  localparam identity_t Identity = '{
      magic: Magic,
      version: Version,
      capabilities: HasCounters | HasBusErrors | Gating * HasGating | HasZeroPoints
          | HasWideResults | HasNarrowWeights | Protection << ProtectionShift,
      word_bits: WordBits,
      in_lanes: InLanes,
      out_lanes: OutLanes,
      activation_kib: ActivationKib,
      accumulator_pixels: AccumulatorPixels,
      axi_bits: AxiBits,
      burst_beats: BurstBeats,
      pairing: Pairing,
      pumping: Pumping,
      weight_ports_m1: WeightPorts - 1,
      fusion: Fusion,
      depthwise_taps_m1: DepthwiseTaps - 1,
      pixel_reader: PixelReader
  };

  burst_t program_ar, maps_ar, results_ar, results_aw;
  burst_t [WeightPorts-1:0] weights_ar;
  box_t program_box, maps_box, operands_box, writer_box;
  logic program_box_valid, maps_box_valid, operands_box_valid, writer_box_valid;
  logic program_box_done, maps_box_done, operands_box_done, writer_box_done;
  logic program_quiet, weights_quiet, maps_quiet, operands_quiet, writer_quiet;
  logic program_valid, weights_valid, maps_valid, operands_valid;
  logic program_pop, weights_pop, maps_pop, operands_pop;
  logic program_last, maps_last, unused_operands_last;
  logic [AxiBits-1:0] program_beat;
  logic [WeightPorts*WeightBits-1:0] weights_beat;
  logic [MapBits-1:0] maps_beat, operands_beat;

  // Control and fetch
  address_t program_address;
  units_t push, room;
  ticket_t ticket;
  store_count_t stored_in_dram;
  logic [InstructionBits-1:0] instruction;
  logic [31:0] program_length, cycles;
  logic rst, halt, bad_instruction, program_ended, stores_idle, fence_passed, write_ready;

  // A flip in the writer's last beat reaches the status in four cycles. The run may end as soon as
  // that, so there is no time for another stage.
  logic [12:0] alarms, late_alarms;
  cnna_delay #(.Width($bits(alarms)), .Cycles(Protection != 0 ? 1 : 0)) u_alarms (
      .clk_i(aclk), .data_i(alarms), .data_o(late_alarms)
  );

  cnna_control #(.Protection(Protection)) u_control (
      .clk_i(aclk), .rst_i(!aresetn),
      .awvalid_i(s_axi_control_awvalid), .awaddr_i(s_axi_control_awaddr),
      .wvalid_i(s_axi_control_wvalid), .wdata_i(s_axi_control_wdata),
      .wstrb_i(s_axi_control_wstrb), .write_ready_o(write_ready),
      .bvalid_o(s_axi_control_bvalid), .bready_i(s_axi_control_bready),
      .arvalid_i(s_axi_control_arvalid), .araddr_i(s_axi_control_araddr),
      .arready_o(s_axi_control_arready), .rvalid_o(s_axi_control_rvalid),
      .rdata_o(s_axi_control_rdata), .rready_i(s_axi_control_rready),
      .interrupt_o(irq), .program_o(program_address), .length_o(program_length),
      .cycles_o(cycles), .units_rst_o(rst), .halt_o(halt),
      .finished_i(program_ended && stores_idle),
      .quiet_i(program_quiet && weights_quiet && maps_quiet && operands_quiet && writer_quiet),
      .bad_instruction_i(bad_instruction), .alarm_i(Protection != 0 && late_alarms != '0),
      .read_error_i(
          (m_axi_program_rvalid && m_axi_program_rresp[1])
          || (m_axi_weights_rvalid && m_axi_weights_rresp[1])
          || (WeightPorts == 2 && m_axi_weights2_rvalid && m_axi_weights2_rresp[1])
          || (m_axi_maps_rvalid && m_axi_maps_rresp[1])
          || (m_axi_results_rvalid && m_axi_results_rresp[1])),
      .write_error_i(m_axi_results_bvalid && m_axi_results_bresp[1])
  );

  cnna_reader #(
      .DataBits(AxiBits), .BurstBeats(FetchBurst), .FifoBeats(FetchFifoBeats),
      .Protection(Protection)
  ) u_program (
      .clk_i(aclk), .rst_i(rst), .halt_i(halt), .quiet_o(program_quiet),
      .box_valid_i(program_box_valid), .box_i(program_box), .box_goes_on_i(1'b0),
      .box_done_o(program_box_done),
      .ar_o(program_ar), .arready_i(m_axi_program_arready), .rvalid_i(m_axi_program_rvalid),
      .rdata_i(m_axi_program_rdata), .rlast_i(m_axi_program_rlast),
      .valid_o(program_valid), .data_o(program_beat), .last_o(program_last), .pop_i(program_pop),
      .alarm_o(alarms[0])
  );

  cnna_fetch #(.DataBits(AxiBits), .Fusion(Fusion), .Protection(Protection)) u_fetch (
      .clk_i(aclk), .rst_i(rst), .program_i(program_address), .length_i(program_length),
      .box_valid_o(program_box_valid), .box_o(program_box), .box_done_i(program_box_done),
      .beat_valid_i(program_valid), .beat_i(program_beat), .beat_last_i(program_last),
      .beat_pop_o(program_pop), .instruction_o(instruction), .push_o(push), .room_i(room),
      .ticket_o(ticket), .bad_o(bad_instruction), .ended_o(program_ended), .alarm_o(alarms[1])
  );

  // The scratchpad
  chip_box_t copy_box, residual_box;
  chip_write_t chip_write;
  logic copy_push, copy_wanted, copy_valid, copy_last, copy_spoiled;
  logic residual_push, residual_room, residual_valid, residual_pop;
  logic [InLanes*WordBits-1:0] copy, residual;
  logic [MapBits-1:0] drained;

  if (Fusion != 0) begin : g_scratchpad
    cnna_scratchpad #(
        .WordBits(InLanes * WordBits), .DataBits(MapBits), .Words(ScratchpadWords),
        .Uram(ActivationUram), .Protection(Protection)
    ) u_scratchpad (
        .clk_i(aclk), .rst_i(rst), .write_i(chip_write), .beat_i(drained),
        .copy_push_i(copy_push), .copy_box_i(copy_box), .copy_wanted_i(copy_wanted),
        .copy_valid_o(copy_valid), .copy_last_o(copy_last), .copy_o(copy),
        .copy_spoiled_o(copy_spoiled),
        .residual_push_i(residual_push), .residual_box_i(residual_box),
        .residual_room_o(residual_room), .residual_valid_o(residual_valid), .residual_o(residual),
        .residual_pop_i(residual_pop), .alarm_o(alarms[2])
    );
  end else begin : g_no_scratchpad
    assign {copy_valid, copy_last, copy, residual_room, residual_valid, residual} = '0;
    assign {copy_spoiled, alarms[2]} = '0;

    logic unused_requests;
    assign unused_requests = ^{
      chip_write, copy_push, copy_box, copy_wanted, residual_push, residual_box, residual_pop
    };
  end

  // Activations and weights
  compute_t fetched_compute;
  fill_t fill;
  load_t fetched_load;
  logic maps_box_goes_on, fill_done, room_for_box, room_for_pixels;
  logic slot_beat_valid, slot_beat_last, slot_beat_pop;
  logic [MapBits-1:0] slot_beat;

  assign fetched_compute = instruction[$bits(compute_t)-1:0];
  assign fetched_load = instruction[$bits(load_t)-1:0];
  assign room.load = room_for_box && room_for_pixels;

  cnna_loads #(
      .WordBits(WordBits), .WordShift(WordShift), .DataBits(MapBits), .Fusion(Fusion),
      .ReadsPixels(ReadsPixels), .Protection(Protection)
  ) u_load_boxes (
      .clk_i(aclk), .rst_i(rst), .fence_passed_i(fence_passed),
      .push_i(push.load), .load_i(fetched_load), .room_o(room_for_box),
      .box_valid_o(maps_box_valid), .box_o(maps_box), .box_goes_on_o(maps_box_goes_on),
      .box_done_i(maps_box_done), .ticket_i(ticket), .completed_i(stored_in_dram),
      .chip_push_o(copy_push), .chip_box_o(copy_box), .fill_o(fill), .fill_done_i(fill_done),
      .alarm_o(alarms[3])
  );

  cnna_reader #(
      .DataBits(MapBits), .BurstBeats(BurstBeats), .FifoBeats(MapFifo), .Protection(Protection)
  ) u_maps (
      .clk_i(aclk), .rst_i(rst), .halt_i(halt), .quiet_o(maps_quiet),
      .box_valid_i(maps_box_valid), .box_i(maps_box), .box_goes_on_i(maps_box_goes_on),
      .box_done_o(maps_box_done),
      .ar_o(maps_ar), .arready_i(m_axi_maps_arready), .rvalid_i(m_axi_maps_rvalid),
      .rdata_i(m_axi_maps_rdata), .rlast_i(m_axi_maps_rlast),
      .valid_o(maps_valid), .data_o(maps_beat), .last_o(maps_last), .pop_i(maps_pop),
      .alarm_o(alarms[4])
  );

  if (ReadsPixels) begin : g_pixels
    cnna_pixels #(
        .WordBits(WordBits), .InLanes(InLanes), .DataBits(MapBits), .Fusion(Fusion),
        .Protection(Protection)
    ) u_pixels (
        .clk_i(aclk), .rst_i(rst),
        .push_i(push.load), .load_i(fetched_load), .room_o(room_for_pixels),
        .beat_valid_i(maps_valid), .beat_i(maps_beat), .beat_last_i(maps_last),
        .beat_pop_o(maps_pop), .valid_o(slot_beat_valid), .data_o(slot_beat),
        .last_o(slot_beat_last), .pop_i(slot_beat_pop), .alarm_o(alarms[5])
    );
  end else begin : g_no_pixels
    assign {slot_beat_valid, slot_beat, slot_beat_last} = {maps_valid, maps_beat, maps_last};
    assign {maps_pop, room_for_pixels} = {slot_beat_pop, 1'b1};
    assign alarms[5] = 1'b0;
  end

  cnna_weight_ports #(
      .Ports(WeightPorts), .PortBits(WeightBits), .BurstBeats(BurstBeats), .Protection(Protection)
  ) u_weights (
      .clk_i(aclk), .rst_i(rst), .halt_i(halt), .quiet_o(weights_quiet),
      .push_i(push.weights), .compute_i(fetched_compute), .room_o(room.weights),
      .ar_o     (weights_ar),
      .arready_i(WeightPorts'({m_axi_weights2_arready, m_axi_weights_arready})),
      .rvalid_i (WeightPorts'({m_axi_weights2_rvalid, m_axi_weights_rvalid})),
      .rdata_i  ((WeightPorts * WeightBits)'({m_axi_weights2_rdata, m_axi_weights_rdata})),
      .rlast_i  (WeightPorts'({m_axi_weights2_rlast, m_axi_weights_rlast})),
      .valid_o(weights_valid), .data_o(weights_beat), .pop_i(weights_pop), .alarm_o(alarms[6])
  );

  // The array
  activity_t activity;
  counters_t counters, marked;
  logic ends_slot, retires, slot_finished, slot_freed, drain_read, drain_slot;
  logic [$clog2(AccumulatorPixels)-1:0] drain_index;
  logic [SumBits-1:0] totals[OutLanes];

  cnna_compute #(
      .WordBits(WordBits), .SumBits(SumBits), .InLanes(InLanes), .OutLanes(OutLanes),
      .SlotWords(SlotWords), .AccumulatorPixels(AccumulatorPixels), .ProductsPerDsp(ProductsPerDsp),
      .Pairing(Pairing), .Pixels(1 + Pumping), .Uram(ActivationUram), .MapBits(MapBits),
      .WeightBits(WeightPorts * WeightBits), .Fusion(Fusion), .Taps(Taps), .Protection(Protection)
  ) u_compute (
      .clk_i(aclk), .fast_clk_i(aclk2x), .rst_i(rst),
      .push_i(push.compute), .compute_i(fetched_compute), .room_o(room.compute),
      .map_valid_i(slot_beat_valid), .map_i(slot_beat), .map_last_i(slot_beat_last),
      .map_pop_o(slot_beat_pop),
      .fill_i(fill), .fill_done_o(fill_done), .copy_wanted_o(copy_wanted),
      .copy_valid_i(copy_valid), .copy_i(copy), .copy_last_i(copy_last),
      .copy_spoiled_i(copy_spoiled),
      .weights_valid_i(weights_valid), .weights_i(weights_beat), .weights_pop_o(weights_pop),
      .slot_finished_o(slot_finished), .slot_freed_i(slot_freed),
      .drain_i(drain_read), .drain_slot_i(drain_slot), .drain_index_i(drain_index),
      .totals_o(totals), .activity_o(activity), .ends_slot_o(ends_slot), .alarm_o(alarms[7])
  );

  cnna_counters u_counters (
      .clk_i(aclk), .rst_i(rst), .cycles_i(cycles), .activity_i(activity), .counters_o(counters)
  );

  if (Fusion != 0) begin : g_snapshots
    cnna_snapshots u_snapshots (
        .clk_i(aclk), .rst_i(rst), .counters_i(counters), .ends_slot_i(ends_slot),
        .retires_i(retires), .marked_o(marked)
    );
  end else begin : g_no_snapshots
    assign marked = '0;

    logic unused_slots;
    assign unused_slots = ends_slot ^ retires;
  end

  // Results
  store_t fetched_store;
  logic has_place, takes_place, drained_valid, mark_beat, writer_box_is_store, writer_push, sent;
  logic [MapBits-1:0] writer_beat;

  assign fetched_store = instruction[$bits(store_t)-1:0];

  cnna_operands #(
      .InLanes(InLanes), .WordBits(WordBits), .DataBits(MapBits), .Gating(Gating), .Fusion(Fusion),
      .Protection(Protection)
  ) u_operand_boxes (
      .clk_i(aclk), .rst_i(rst), .fence_passed_i(fence_passed),
      .push_i(push.operands), .store_i(fetched_store), .room_o(room.operands),
      .box_valid_o(operands_box_valid), .box_o(operands_box), .box_done_i(operands_box_done),
      .ticket_i(ticket), .completed_i(stored_in_dram),
      .chip_push_o(residual_push), .chip_box_o(residual_box), .chip_room_i(residual_room),
      .alarm_o(alarms[8])
  );

  cnna_reader #(
      .DataBits(MapBits), .BurstBeats(BurstBeats), .FifoBeats(MapFifo), .Protection(Protection)
  ) u_operands (
      .clk_i(aclk), .rst_i(rst), .halt_i(halt), .quiet_o(operands_quiet),
      .box_valid_i(operands_box_valid), .box_i(operands_box), .box_goes_on_i(1'b0),
      .box_done_o(operands_box_done),
      .ar_o(results_ar), .arready_i(m_axi_results_arready), .rvalid_i(m_axi_results_rvalid),
      .rdata_i(m_axi_results_rdata), .rlast_i(m_axi_results_rlast),
      .valid_o(operands_valid), .data_o(operands_beat), .last_o(unused_operands_last),
      .pop_i(operands_pop), .alarm_o(alarms[9])
  );

  cnna_drain #(
      .WordBits(WordBits), .SumBits(SumBits), .InLanes(InLanes), .OutLanes(OutLanes),
      .AccumulatorPixels(AccumulatorPixels), .DataBits(MapBits), .Gating(Gating), .Fusion(Fusion),
      .ScratchpadWords(ScratchpadWords), .Protection(Protection)
  ) u_drain (
      .clk_i(aclk), .rst_i(rst), .fence_passed_i(fence_passed),
      .push_i(push.drain), .store_i(fetched_store), .room_o(room.drain),
      .operand_valid_i(operands_valid), .operand_i(operands_beat), .operand_pop_o(operands_pop),
      .residual_valid_i(residual_valid), .residual_i(residual), .residual_pop_o(residual_pop),
      .slot_finished_i(slot_finished), .slot_freed_o(slot_freed),
      .read_o(drain_read), .read_slot_o(drain_slot), .read_index_o(drain_index), .totals_i(totals),
      .has_place_i(has_place), .takes_place_o(takes_place),
      .beat_valid_o(drained_valid), .beat_o(drained),
      .chip_write_o(chip_write), .mark_beat_o(mark_beat), .retires_o(retires), .alarm_o(alarms[10])
  );

  cnna_store #(
      .WordShift(WordShift), .DataBits(MapBits), .FifoBeats(MapFifo), .Fusion(Fusion),
      .Protection(Protection)
  ) u_store (
      .clk_i(aclk), .rst_i(rst),
      .push_i(push.store), .store_i(fetched_store), .room_o(room.store),
      .idle_o(stores_idle), .fence_passed_o(fence_passed),
      .counters_i(counters), .identity_i(Identity),
      .has_place_o(has_place), .takes_place_i(takes_place),
      .beat_valid_i(drained_valid), .beat_i(drained),
      .mark_beat_i(mark_beat), .marked_i(marked), .stored_on_chip_i(chip_write.ends_store),
      .box_valid_o(writer_box_valid), .box_o(writer_box), .box_done_i(writer_box_done),
      .box_is_store_o(writer_box_is_store),
      .push_o(writer_push), .data_o(writer_beat), .sent_i(sent), .quiet_i(writer_quiet),
      .alarm_o(alarms[11])
  );

  cnna_writer #(
      .DataBits(MapBits), .BurstBeats(BurstBeats), .FifoBeats(MapFifo), .Fusion(Fusion),
      .Protection(Protection)
  ) u_writer (
      .clk_i(aclk), .rst_i(rst), .halt_i(halt), .quiet_o(writer_quiet),
      .box_valid_i(writer_box_valid), .box_i(writer_box), .box_done_o(writer_box_done),
      .box_is_store_i(writer_box_is_store), .completed_o(stored_in_dram),
      .push_i(writer_push), .data_i(writer_beat), .sent_o(sent),
      .aw_o(results_aw), .awready_i(m_axi_results_awready),
      .wvalid_o(m_axi_results_wvalid), .wdata_o(m_axi_results_wdata),
      .wlast_o(m_axi_results_wlast), .wready_i(m_axi_results_wready),
      .bvalid_i(m_axi_results_bvalid), .alarm_o(alarms[12])
  );

  // The pins. ID 0; incrementing; modifiable, so the Zynq may widen narrow beats. Not bufferable:
  // a FENCE trusts a write's response, so that must come from the memory itself.
  localparam logic [2:0] ProgramSize = 3'($clog2(AxiBits / 8));
  localparam logic [2:0] WeightSize = 3'($clog2(WeightBits / 8));
  localparam logic [2:0] MapSize = 3'($clog2(MapBits / 8));

  function automatic logic [12:0] attributes(logic [2:0] size);
    return {1'b0, size, 2'b01, 4'b0010, 3'b000};
  endfunction

  assign {m_axi_program_arvalid, m_axi_program_araddr, m_axi_program_arlen} = program_ar;
  assign {m_axi_program_arid, m_axi_program_arsize, m_axi_program_arburst,
          m_axi_program_arcache, m_axi_program_arprot} = attributes(ProgramSize);
  assign m_axi_program_rready = 1'b1;

  assign {m_axi_weights_arvalid, m_axi_weights_araddr, m_axi_weights_arlen} = weights_ar[0];
  assign {m_axi_weights_arid, m_axi_weights_arsize, m_axi_weights_arburst,
          m_axi_weights_arcache, m_axi_weights_arprot} = attributes(WeightSize);
  assign m_axi_weights_rready = 1'b1;

  assign {m_axi_weights2_arvalid, m_axi_weights2_araddr, m_axi_weights2_arlen} =
      WeightPorts == 2 ? weights_ar[WeightPorts-1] : '0;
  assign {m_axi_weights2_arid, m_axi_weights2_arsize, m_axi_weights2_arburst,
          m_axi_weights2_arcache, m_axi_weights2_arprot} = attributes(WeightSize);
  assign m_axi_weights2_rready = 1'b1;

  assign {m_axi_maps_arvalid, m_axi_maps_araddr, m_axi_maps_arlen} = maps_ar;
  assign {m_axi_maps_arid, m_axi_maps_arsize, m_axi_maps_arburst,
          m_axi_maps_arcache, m_axi_maps_arprot} = attributes(MapSize);
  assign m_axi_maps_rready = 1'b1;

  assign {m_axi_results_arvalid, m_axi_results_araddr, m_axi_results_arlen} = results_ar;
  assign {m_axi_results_arid, m_axi_results_arsize, m_axi_results_arburst,
          m_axi_results_arcache, m_axi_results_arprot} = attributes(MapSize);
  assign m_axi_results_rready = 1'b1;

  assign {m_axi_results_awvalid, m_axi_results_awaddr, m_axi_results_awlen} = results_aw;
  assign {m_axi_results_awid, m_axi_results_awsize, m_axi_results_awburst,
          m_axi_results_awcache, m_axi_results_awprot} = attributes(MapSize);
  assign m_axi_results_wstrb = '1;
  assign m_axi_results_bready = 1'b1;

  assign {s_axi_control_awready, s_axi_control_wready} = {2{write_ready}};
  assign {s_axi_control_bresp, s_axi_control_rresp} = '0;

  logic unused_inputs;
  assign unused_inputs = ^{
    m_axi_program_rid, m_axi_weights_rid, m_axi_maps_rid, m_axi_results_rid, m_axi_results_bid,
    m_axi_program_rresp[0], m_axi_weights_rresp[0], m_axi_maps_rresp[0], m_axi_results_rresp[0],
    m_axi_results_bresp[0], m_axi_weights2_rid, m_axi_weights2_rresp[0], instruction
  };
endmodule
