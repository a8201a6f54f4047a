// The pixels of one block in the order of their rows, `Pixels` of them a cycle. `load_i` moves to
// the first, and every other cycle is a step. Each pixel has three coordinates, which start at
// `starts_i` and move by the strides; those must hold still from the cycle after `load_i`.
//
// Two pixels run on across the end of a row, so only a block's last cycle can have a spare one.
module cnna_walk
  import cnna_types_pkg::*;
#(
    parameter int Pixels     = 1,
    parameter int Protection = 0
) (
    input  logic        clk_i,
    output logic        alarm_o,
    input  logic        load_i,
    input  logic [15:0] columns_m1_i,
    input  logic [15:0] rows_m1_i,
    input  position_t      start_i,
    input  position_t      column_stride_i,
    input  position_t      row_stride_i,
    output position_t      positions_o[Pixels],
    output logic        last_o
);
  localparam int Coordinates = $bits(position_t) / 16;

  logic [Coordinates:0] alarms;
  assign alarm_o = alarms != '0;

  if (Pixels == 2) begin : g_two
    // All of these are of the cycle's first pixel. `column_at_q[n]` says that n columns follow it
    // in its row, and `row_at_q[n]` that n rows follow its own.
    logic [15:0] columns_m1_q, columns_left_q, rows_left_q;
    logic [1:0] column_at_q, row_at_q;
    logic single_column_q, leaves_row, skips_column;

    assign leaves_row = column_at_q != '0;
    assign skips_column = column_at_q[0] && !single_column_q;  // the second pixel has taken it
    assign last_o = (leaves_row && row_at_q[0]) || (single_column_q && row_at_q[1]);

    always_ff @(posedge clk_i) begin
      if (load_i) begin
        columns_m1_q    <= columns_m1_i;
        columns_left_q  <= columns_m1_i;
        rows_left_q     <= rows_m1_i;
        column_at_q     <= {columns_m1_i == 16'd1, columns_m1_i == 16'd0};
        row_at_q        <= {rows_m1_i == 16'd1, rows_m1_i == 16'd0};
        single_column_q <= columns_m1_i == 16'd0;
      end else if (leaves_row) begin
        columns_left_q <= columns_m1_q - 16'(skips_column);
        column_at_q    <= {columns_m1_q == (skips_column ? 16'd2 : 16'd1), single_column_q};
        rows_left_q    <= rows_left_q - (single_column_q ? 16'd2 : 16'd1);
        row_at_q       <= {rows_left_q == 16'd3, rows_left_q == (single_column_q ? 16'd2 : 16'd1)};
      end else begin
        columns_left_q <= columns_left_q - 16'd2;
        column_at_q    <= {columns_left_q == 16'd3, columns_left_q == 16'd2};
      end
    end

    for (genvar k = 0; k < Coordinates; k++) begin : g_coordinate
      logic [15:0] across, down, row_q, next_row, first_q;

      assign across = column_stride_i[16*k+:16];
      assign down = row_stride_i[16*k+:16];
      assign next_row = row_q + (single_column_q ? down << 1 : down);

      always_ff @(posedge clk_i) begin
        if (load_i) begin
          {row_q, first_q} <= {2{start_i[16*k+:16]}};
        end else if (leaves_row) begin
          row_q   <= next_row;
          first_q <= next_row + (skips_column ? across : '0);
        end else begin
          first_q <= first_q + (across << 1);
        end
      end

      assign positions_o[0][16*k+:16] = first_q;
      assign positions_o[1][16*k+:16] = column_at_q[0] ? row_q + down : first_q + across;

      cnna_hold_check #(.Width(16), .Protection(Protection)) u_row_check (
          .clk_i, .changes_i(load_i || leaves_row), .value_i(row_q), .alarm_o(alarms[k])
      );
    end

    cnna_hold_check #(.Width(32), .Protection(Protection)) u_counts_check (
        .clk_i, .changes_i(load_i || leaves_row), .value_i({columns_m1_q, rows_left_q}),
        .alarm_o(alarms[Coordinates])
    );
  end else begin : g_one
    logic [1:0] at_end;

    cnna_nest #(.Levels(2)) u_pixels (
        .clk_i, .load_i, .step_i(1'b1), .at_end_o(at_end), .counts_m1_i({rows_m1_i, columns_m1_i})
    );
    assign last_o = &at_end;
    assign alarms[Coordinates] = 1'b0;

    for (genvar k = 0; k < Coordinates; k++) begin : g_coordinate
      cnna_stride #(.Levels(2), .Protection(Protection)) u_stride (
          .clk_i, .load_i, .step_i(1'b1), .at_end_i(at_end), .start_i(start_i[16*k+:16]),
          .strides_i({row_stride_i[16*k+:16], column_stride_i[16*k+:16]}),
          .value_o(positions_o[0][16*k+:16]), .alarm_o(alarms[k])
      );
    end
  end
endmodule
