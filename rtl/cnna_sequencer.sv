// Runs COMPUTE's loop nest. The outer four loops name a block; once its activations, weights and
// accumulators are all there, the inner two issue `Pixels` every cycle, and nothing downstream can
// stall. A block follows the last without a gap, across instructions too. Only a block of several
// taps keeps its distance from one without, for the reason that cnna_array gives.
module cnna_sequencer
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int Pixels     = 1,
    parameter int Taps       = 1,
    parameter int Protection = 0
) (
    input  logic        clk_i,
    input  logic        rst_i,
    output logic        alarm_o,
    input  logic        valid_i,
    input  compute_t    compute_i,
    output logic        pop_o,
    input  logic        activations_filled_i,
    input  logic        accumulators_freed_i,
    output logic        wants_weights_o,
    input  logic        weights_loaded_i,
    output logic        takes_weights_o,
    // These describe a cycle's pixels, a cycle after their block's `takes_weights_o` at the soonest.
    output pixel_t      pixel_o,
    output logic [15:0] index_o[Pixels],
    output logic        swap_o,
    output logic        tapped_o,
    output logic        frees_activations_o,
    output padding_t    padding_o,
    output logic [Pixels-1:0] outside_o,       // a cycle later than the others
    output activity_t   activity_o
);
  logic [5:0] alarms;
  assign alarm_o = alarms != '0;

  // The next block.
  logic block_valid_q, first_in_instruction_q, first_in_group_q, last_block, load_block, take;
  logic [3:0] block_at_end;
  logic [15:0] block_index, block_x, block_y, block_plane;

  assign load_block = valid_i && !block_valid_q;
  assign last_block = &block_at_end;
  assign pop_o = take && last_block;

  cnna_nest #(.Levels(4)) u_blocks (
      .clk_i, .load_i(load_block), .step_i(take), .at_end_o(block_at_end),
      .counts_m1_i({
        compute_i.groups_m1, compute_i.planes_m1, compute_i.kernel_rows_m1,
        compute_i.kernel_columns_m1
      })
  );
  cnna_stride #(.Levels(4), .Protection(Protection)) u_block_index (
      .clk_i, .load_i(load_block), .step_i(take), .at_end_i(block_at_end),
      .start_i(compute_i.start), .value_o(block_index),
      .strides_i({
        compute_i.group_step, compute_i.plane_step, compute_i.kernel_row_step, compute_i.dilation_x
      }), .alarm_o(alarms[0])
  );
  cnna_stride #(.Levels(4), .Protection(Protection)) u_block_x (
      .clk_i, .load_i(load_block), .step_i(take), .at_end_i(block_at_end),
      .start_i(compute_i.x), .strides_i({48'd0, compute_i.dilation_x}), .value_o(block_x),
      .alarm_o(alarms[1])
  );
  cnna_stride #(.Levels(4), .Protection(Protection)) u_block_y (
      .clk_i, .load_i(load_block), .step_i(take), .at_end_i(block_at_end),
      .start_i(compute_i.y), .strides_i({32'd0, compute_i.dilation_y, 16'd0}), .value_o(block_y),
      .alarm_o(alarms[2])
  );
  cnna_stride #(.Levels(2), .Protection(Protection)) u_block_plane (
      .clk_i, .load_i(load_block), .step_i(take && &block_at_end[1:0]), .at_end_i(block_at_end[3:2]),
      .start_i('0), .strides_i({16'(compute_i.diagonal), 16'd1}), .value_o(block_plane),
      .alarm_o(alarms[3])
  );

  // What it waits for.
  logic has_activations, has_accumulators, has_weights, between_blocks, walking_q, last_pixel;
  logic [MinBlockCycles-2:0] recent_takes_q;

  cnna_tokens #(.Most(2)) u_full_activations (
      .clk_i, .rst_i, .any_o(has_activations),
      .give_i(activations_filled_i), .take_i(pop_o && compute_i.free)
  );
  cnna_tokens #(.Most(2), .AtReset(2)) u_open_accumulators (
      .clk_i, .rst_i, .any_o(has_accumulators),
      .give_i(accumulators_freed_i), .take_i(pop_o && compute_i.finish)
  );

  logic too_close;

  if (Taps > 1) begin : g_taps
    localparam int GapCycles = (Taps - 1 + Pixels - 1) / Pixels;
    logic [GapCycles-1:0] gap_q;
    logic next_tapped_q;

    assign too_close = next_tapped_q && gap_q[0];

    always_ff @(posedge clk_i) begin
      if (load_block) next_tapped_q <= compute_i.taps_m1 != '0;
      if (between_blocks) begin
        gap_q    <= take && !next_tapped_q ? '1 : gap_q >> 1;
        tapped_o <= take && next_tapped_q;
      end
    end
  end else begin : g_no_taps
    assign {too_close, tapped_o} = '0;
  end

  assign has_weights = weights_loaded_i || !wants_weights_o;
  assign between_blocks = !walking_q || last_pixel;
  assign take = block_valid_q && has_activations && has_accumulators && has_weights
      && between_blocks && recent_takes_q == '0 && !too_close;
  assign takes_weights_o = take && wants_weights_o;

  always_ff @(posedge clk_i) begin
    recent_takes_q <= {recent_takes_q[MinBlockCycles-3:0], take};
    if (load_block) begin
      {block_valid_q, wants_weights_o, first_in_instruction_q, first_in_group_q} <= '1;
    end else if (take) begin
      block_valid_q          <= !last_block;
      wants_weights_o        <= !last_block && !compute_i.hold;
      first_in_instruction_q <= 1'b0;
      first_in_group_q       <= &block_at_end[2:0];
    end
    if (between_blocks) walking_q <= take;
    if (rst_i) {block_valid_q, wants_weights_o, walking_q, recent_takes_q} <= '0;
  end

  // The block under way. It is loaded whenever it could be, which keeps `take` off these registers.
  logic [15:0] row_step_q, stride_x_q, stride_y_q, width_q, height_q;
  logic starts_group_q, starts_instruction_q, clear_q, maximum_q, finish_q, free_q;

  always_ff @(posedge clk_i) begin
    if (between_blocks) begin
      row_step_q           <= compute_i.row_step;
      stride_x_q           <= compute_i.stride_x;
      stride_y_q           <= compute_i.stride_y;
      width_q              <= compute_i.width;
      height_q             <= compute_i.height;
      maximum_q            <= compute_i.maximum;
      padding_o.from_slot  <= compute_i.pad_words;
      padding_o.index      <= block_plane;
      padding_o.value      <= compute_i.pad_value;
      clear_q              <= compute_i.clear && first_in_group_q;
      finish_q             <= compute_i.finish && last_block;
      free_q               <= compute_i.free && last_block;
      starts_group_q       <= first_in_group_q;
      starts_instruction_q <= first_in_instruction_q;
    end
    swap_o <= takes_weights_o;
  end

  cnna_hold_check #(.Width(5 * 16 + $bits(padding_t) + 4), .Protection(Protection)) u_block_check (
      .clk_i, .changes_i(between_blocks),
      .value_i({
        row_step_q, stride_x_q, stride_y_q, width_q, height_q, padding_o, maximum_q, clear_q,
        finish_q, free_q
      }),
      .alarm_o(alarms[5])
  );

  position_t positions[Pixels];

  cnna_walk #(.Pixels(Pixels), .Protection(Protection)) u_pixels (
      .clk_i,
      .load_i         (between_blocks),
      .columns_m1_i   (compute_i.columns_m1),
      .rows_m1_i      (compute_i.rows_m1),
      .start_i        (position_t'{index: block_index, x: block_x, y: block_y}),
      .column_stride_i(position_t'{index: stride_x_q, x: stride_x_q, y: '0}),
      .row_stride_i   (position_t'{index: row_step_q, x: '0, y: stride_y_q}),
      .positions_o       (positions),
      .last_o         (last_pixel),
      .alarm_o(alarms[4])
  );

  for (genvar p = 0; p < Pixels; p++) begin : g_pixel
    assign index_o[p] = positions[p].index;
    always_ff @(posedge clk_i) begin
      outside_o[p] <= positions[p].x >= width_q || positions[p].y >= height_q;
    end
  end

  assign pixel_o = '{
      valid: walking_q,
      starts_block: recent_takes_q[0],
      starts_group: recent_takes_q[0] && starts_group_q,
      starts_instruction: recent_takes_q[0] && starts_instruction_q,
      clear: clear_q,
      maximum: maximum_q,
      finishes_slot: finish_q && last_pixel
  };
  assign frees_activations_o = walking_q && free_q && last_pixel;

  logic stalled;
  assign stalled = block_valid_q && !walking_q;
  assign activity_o = '{
      busy: walking_q,
      wait_activations: stalled && !has_activations,
      wait_accumulators: stalled && has_activations && !has_accumulators,
      wait_weights: stalled && has_activations && has_accumulators && !has_weights
  };

  logic unused_fields;
  assign unused_fields = ^compute_i;
endmodule
