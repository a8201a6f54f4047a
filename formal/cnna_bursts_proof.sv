// The bursts of cnna_bursts name each beat of their box once, in order, and no other. A walker goes
// through the box as docs/internals/instructions.md defines it, and each burst must start where it
// stands.
module cnna_bursts_proof
  import cnna_pkg::*;
  import cnna_types_pkg::*;
#(
    parameter int DataBits   = 128,
    parameter int BurstBeats = 16
) (
    input logic clk_i,
    input logic rst_i,
    input logic box_valid_i,
    input box_t box_i,
    input logic wanted_i
);
  localparam int BeatShift = $clog2(DataBits / 8);

  burst_t burst;
  logic take, done;

  assign take = burst.valid && wanted_i;

  cnna_bursts #(.DataBits(DataBits), .BurstBeats(BurstBeats)) u_bursts (
      .clk_i, .rst_i, .box_valid_i, .box_i, .box_done_o(done), .burst_o(burst), .take_i(take)
  );

  box_t box_q;
  address_t plane_start_q, row_start_q, at_q, bytes;
  logic [31:0] beats_after_q;  // in this row, after the one at `at_q`
  logic [15:0] rows_after_q, planes_after_q;
  logic [1:0] silent_q;
  logic walking_q, ends_row, ends_plane, ends_box, started_q = 1'b0;

  function automatic address_t beat_of(address_t address);
    return address >> BeatShift << BeatShift;
  endfunction

  assign bytes = address_t'(burst.beats_m1) + 1'b1 << BeatShift;
  assign ends_row = 32'(burst.beats_m1) == beats_after_q;
  assign ends_plane = ends_row && rows_after_q == '0;
  assign ends_box = ends_plane && planes_after_q == '0;

  always_ff @(posedge clk_i) begin
    started_q <= 1'b1;
    silent_q  <= walking_q && !burst.valid ? silent_q + 1'b1 : '0;
    if (!walking_q) begin
      walking_q <= box_valid_i;
      box_q <= box_i;
      {plane_start_q, row_start_q, at_q} <= {box_i.address, box_i.address, beat_of(box_i.address)};
      {beats_after_q, rows_after_q} <= {box_i.beats_m1, box_i.rows_m1};
      planes_after_q <= box_i.planes_m1;
    end else if (take && ends_plane) begin
      automatic address_t next = plane_start_q + address_t'(box_q.plane_stride);
      walking_q <= !ends_box;
      {plane_start_q, row_start_q, at_q} <= {next, next, beat_of(next)};
      {beats_after_q, rows_after_q} <= {box_q.beats_m1, box_q.rows_m1};
      planes_after_q <= planes_after_q - 1'b1;
    end else if (take && ends_row) begin
      automatic address_t next = row_start_q + address_t'(box_q.row_stride);
      {row_start_q, at_q} <= {next, beat_of(next)};
      beats_after_q <= box_q.beats_m1;
      rows_after_q <= rows_after_q - 1'b1;
    end else if (take) begin
      at_q <= at_q + bytes;
      beats_after_q <= beats_after_q - 32'(burst.beats_m1) - 1'b1;
    end
    if (rst_i) {walking_q, silent_q} <= '0;
  end

  always_ff @(posedge clk_i) begin
    given_reset : assume (started_q || rst_i);
    given_still_box : assume (!started_q || !walking_q || box_i == box_q);
    done_at_the_end : assert (done == (take && ends_box));
    keeps_coming : assert (silent_q <= 2);
    if (burst.valid) begin
      only_for_a_box : assert (walking_q);
      starts_in_place : assert (burst.address == at_q);
      stays_in_its_row : assert (32'(burst.beats_m1) <= beats_after_q);
      not_too_long : assert (int'(burst.beats_m1) < BurstBeats);
      within_4_kib : assert (address_t'(burst.address[11:0]) + bytes <= 4096);
    end
    ends_at_4_kib : cover (take && !ends_row && address_t'(burst.address[11:0]) + bytes == 4096);
    ends_a_whole_box : cover (done && box_q.planes_m1 != '0 && box_q.rows_m1 != '0);
  end

  // For the induction: the unit's registers follow the walker's. Its counters are a row ahead,
  // except while it starts a row.
  `define LEVEL(k) u_bursts.u_rows.g_level[k]
  address_t next_plane, next_row;
  logic starts_row, last_row, last_plane;

  assign starts_row = u_bursts.state_q == u_bursts.StartRow;
  assign last_row = rows_after_q == '0;
  assign last_plane = planes_after_q == '0;
  assign next_plane = last_row ? plane_start_q + address_t'(box_q.plane_stride) : plane_start_q;
  assign next_row = last_row ? next_plane : row_start_q + address_t'(box_q.row_stride);

  always_ff @(posedge clk_i) begin
    same_state : assert (walking_q == (u_bursts.state_q != u_bursts.Idle));
    if (walking_q) begin
      same_counts : assert ({`LEVEL(1).count_m1_q, `LEVEL(0).count_m1_q}
          == {box_q.planes_m1, box_q.rows_m1});
      true_ends : assert (u_bursts.at_end == {`LEVEL(1).left_q == '0, `LEVEL(0).left_q == '0});
    end
    if (starts_row) begin
      row_counters : assert ({`LEVEL(1).left_q, `LEVEL(0).left_q}
          == {planes_after_q, rows_after_q});
      row_bases : assert (u_bursts.u_row_address.bases_q == {plane_start_q, row_start_q});
      row_place : assert (at_q == beat_of(row_start_q) && beats_after_q == box_q.beats_m1);
    end else if (walking_q) begin
      same_place : assert (burst.address == at_q && u_bursts.left_m1_q == beats_after_q);
      same_last_row : assert (u_bursts.last_row_q == (last_row && last_plane));
      if (!u_bursts.last_row_q) begin
        next_counters : assert ({`LEVEL(1).left_q, `LEVEL(0).left_q}
            == {planes_after_q - 16'(last_row), last_row ? box_q.rows_m1 : rows_after_q - 1'b1});
        next_bases : assert (u_bursts.u_row_address.bases_q == {next_plane, next_row});
      end
    end
    if (burst.valid) begin
      same_end : assert (u_bursts.ends_row_q == ends_row);
      to_the_boundary : assert (ends_row || (at_q + bytes >> BeatShift & BurstBeats - 1) == 0);
    end
  end
endmodule
