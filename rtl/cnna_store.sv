// Gives the writer each STORE's box and the drain's beats, and decides when a FENCE has passed:
// once every earlier burst has its response. A report goes into the writer's FIFO before the
// fence passes, when the drain can have nothing there. It takes places like the drain all the same,
// so that the FIFO is safe whatever the other units do.
// With Fusion, a STORE on chip stays in the queue until it is complete, so that a FENCE and the end
// of the program wait for it too. The drain says where among its beats those of a MARK belong.
module cnna_store
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int WordShift  = 1,  // a word has 2**WordShift beats
    parameter int DataBits   = 128,
    parameter int FifoBeats  = 256,
    parameter int Fusion     = 0,
    parameter int Protection = 0
) (
    input  logic                clk_i,
    input  logic                rst_i,
    output logic                alarm_o,
    input  logic                push_i,
    input  store_t              store_i,
    output logic                room_o,
    output logic                idle_o,
    output logic                fence_passed_o,
    input  counters_t           counters_i,
    input  identity_t           identity_i,
    output logic                has_place_o,
    input  logic                takes_place_i,
    input  logic                beat_valid_i,
    input  logic [DataBits-1:0] beat_i,
    input  logic                mark_beat_i,
    input  counters_t           marked_i,
    input  logic                stored_on_chip_i,
    output logic                box_valid_o,
    output box_t                box_o,
    output logic                box_is_store_o,
    input  logic                box_done_i,
    output logic                push_o,
    output logic [DataBits-1:0] data_o,
    input  logic                sent_i,
    input  logic                quiet_i
);
  localparam int ReportBeats = ReportBits / DataBits;

  // A queue's parity would keep synthesis from dropping the other fields.
  // `narrow` lies where a FENCE has its `log`.
  localparam store_t Read = '{
      opcode: '1, narrow: '1, columns_m1: '1, rows_m1: '1, planes_m1: '1, target: AddressMask,
      row_stride: '1, plane_stride: '1, on_chip: '1, default: '0
  };

  typedef enum logic [2:0] {Idle, Store, AwaitQuiet, PushReport, WriteReport} state_e;
  state_e state_q;

  store_t store;
  fence_t fence;
  query_t query;
  logic [ReportBeats-1:0][DataBits-1:0] report, mark;
  logic [$clog2(ReportBeats)-1:0] beat_q;
  logic valid, pop, any_queued, is_query_q, reports, on_chip, leaves_chip, is_mark, marks;
  logic has_place, pushes_report;

  cnna_fifo #(.Width($bits(store_t)), .Depth(QueueDepth), .Protection(Protection)) u_queue (
      .clk_i, .rst_i, .push_i, .data_i(store_i & Read), .room_o,
      .valid_o(valid), .data_o(store), .pop_i(pop), .alarm_o
  );
  cnna_tokens #(.Most(QueueDepth)) u_queued (
      .clk_i, .rst_i, .give_i(push_i), .take_i(pop), .any_o(any_queued)
  );
  cnna_tokens #(.Most(FifoBeats), .AtReset(FifoBeats)) u_places (
      .clk_i, .rst_i, .give_i(sent_i), .take_i(takes_place_i || pushes_report), .any_o(has_place)
  );
  assign has_place_o   = has_place && state_q != PushReport;
  assign pushes_report = has_place && state_q == PushReport;

  if (Fusion != 0) begin : g_fusion
    logic stored;

    // The drain may also have finished the STORE that is still being offered to this queue.
    cnna_tokens #(.Most(QueueDepth + 1)) u_stored (
        .clk_i, .rst_i, .give_i(stored_on_chip_i), .take_i(leaves_chip), .any_o(stored)
    );
    assign on_chip = store.opcode == OpStore && store.on_chip;
    assign leaves_chip = valid && on_chip && stored;
    assign is_mark = store.opcode == OpMark;
    assign marks = mark_beat_i;
  end else begin : g_dram_only
    assign {on_chip, leaves_chip, is_mark, marks} = '0;

    logic unused_inputs;
    assign unused_inputs = stored_on_chip_i ^ mark_beat_i;
  end

  assign fence = store[$bits(fence_t)-1:0];
  assign query = store[$bits(query_t)-1:0];
  assign reports = is_query_q || fence.log;
  assign report = is_query_q ? ReportBits'(identity_i) : ReportBits'(counters_i);
  assign mark = ReportBits'(marked_i);
  assign pop = box_done_i || leaves_chip || (state_q == AwaitQuiet && quiet_i && !reports);
  assign box_valid_o = state_q inside {Store, WriteReport};
  assign box_is_store_o = state_q == Store;
  assign idle_o = !any_queued && quiet_i;

  always_comb begin
    box_o = '{
        address: address_t'(store.target),
        beats_m1: to_beats_m1(32'(store.columns_m1), WordShift),
        rows_m1: store.rows_m1,
        planes_m1: store.planes_m1,
        row_stride: store.row_stride,
        plane_stride: store.plane_stride
    };
    if (state_q == WriteReport) begin
      box_o.address   = address_t'(is_query_q ? query.target : fence.target);
      box_o.beats_m1  = 32'(ReportBeats - 1);
      box_o.rows_m1   = '0;
      box_o.planes_m1 = '0;
    end
  end

  always_ff @(posedge clk_i) begin
    fence_passed_o <= 1'b0;
    push_o         <= beat_valid_i || marks || pushes_report;
    if (beat_valid_i) data_o <= beat_i;
    if (marks) begin
      data_o <= mark[beat_q];
      beat_q <= beat_q + 1'b1;
    end
    case (state_q)
      Idle:
      if (valid && !on_chip) begin
        is_query_q <= store.opcode == OpQuery;
        state_q    <= store.opcode == OpStore ? Store : is_mark ? WriteReport : AwaitQuiet;
      end
      AwaitQuiet:
      if (quiet_i) begin
        fence_passed_o <= !reports;
        state_q        <= reports ? PushReport : Idle;
      end
      PushReport:
      if (has_place) begin
        data_o <= report[beat_q];
        beat_q <= beat_q + 1'b1;
        if (&beat_q) begin
          fence_passed_o <= 1'b1;
          state_q        <= WriteReport;
        end
      end
      default: if (box_done_i) state_q <= Idle;
    endcase
    if (rst_i) begin
      state_q <= Idle;
      {beat_q, fence_passed_o, push_o} <= '0;
    end
  end

  logic unused_fields;
  assign unused_fields = ^{store, fence, query};
endmodule
