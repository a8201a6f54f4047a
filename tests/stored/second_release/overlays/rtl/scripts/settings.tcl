# Written by `cnna build`. For other settings, run that again.
namespace eval cnna {}
set ::cnna::settings [dict create \
    core rtl \
    top cnna_shell \
    sources [list \
        rtl/cnna_pkg.sv \
        rtl/cnna_types_pkg.sv \
        rtl/cnna_accumulators.sv \
        rtl/cnna_activations.sv \
        rtl/cnna_array.sv \
        rtl/cnna_array_check.sv \
        rtl/cnna_bank.sv \
        rtl/cnna_bursts.sv \
        rtl/cnna_capture.sv \
        rtl/cnna_compute.sv \
        rtl/cnna_control.sv \
        rtl/cnna_core.sv \
        rtl/cnna_counters.sv \
        rtl/cnna_deep_ram.sv \
        rtl/cnna_delay.sv \
        rtl/cnna_delay_check.sv \
        rtl/cnna_drain.sv \
        rtl/cnna_feed.sv \
        rtl/cnna_fenced_queue.sv \
        rtl/cnna_fetch.sv \
        rtl/cnna_fifo.sv \
        rtl/cnna_gate.sv \
        rtl/cnna_hold_check.sv \
        rtl/cnna_kept_register.sv \
        rtl/cnna_loads.sv \
        rtl/cnna_mac.sv \
        rtl/cnna_nest.sv \
        rtl/cnna_operands.sv \
        rtl/cnna_pair.sv \
        rtl/cnna_parity.sv \
        rtl/cnna_pixels.sv \
        rtl/cnna_product_check.sv \
        rtl/cnna_ram.sv \
        rtl/cnna_reader.sv \
        rtl/cnna_record_check.sv \
        rtl/cnna_rescale.sv \
        rtl/cnna_residue.sv \
        rtl/cnna_ring.sv \
        rtl/cnna_ring_reader.sv \
        rtl/cnna_scratchpad.sv \
        rtl/cnna_sequencer.sv \
        rtl/cnna_snapshots.sv \
        rtl/cnna_store.sv \
        rtl/cnna_stride.sv \
        rtl/cnna_tokens.sv \
        rtl/cnna_unpack.sv \
        rtl/cnna_wait.sv \
        rtl/cnna_walk.sv \
        rtl/cnna_weight_loader.sv \
        rtl/cnna_weight_ports.sv \
        rtl/cnna_widen.sv \
        rtl/cnna_writer.sv \
        rtl/cnna_shell.v] \
    family zynq-ultrascale+ \
    part xck26-sfvc784-2LV-c \
    board_part xilinx.com:kv260_som:part0:1.3 \
    config [dict create \
        word_bits 16 \
        in_lanes 32 \
        out_lanes 32 \
        activation_kib 1664 \
        accumulator_pixels 1024 \
        axi_bits 128 \
        burst_beats 16 \
        clock_mhz 250.0 \
        dram_gbps 10.8 \
        dram_latency_ns 300.0 \
        products_per_dsp 1 \
        pairing 1 \
        pumping 1 \
        weight_ports 2 \
        activation_uram 1 \
        gating 1 \
        fusion 1 \
        depthwise_taps 5 \
        pixel_reader 1 \
        protection "\"parity\""] \
    manifest [dict create \
        format 2 \
        cnna "\"0.1.0\"" \
        core "\"rtl\"" \
        board "\"kv260\"" \
        chip "{\"family\": \"zynq-ultrascale+\", \"part\": \"xck26-sfvc784-2LV-c\", \"lut\": 117120, \"ff\": 234240, \"dsp\": 1248, \"bram36\": 144, \"max_clock_mhz\": 250.0, \"uram\": 64, \"board_part\": \"xilinx.com:kv260_som:part0:1.3\"}" \
        dram "{\"size_mib\": 4096, \"peak_gbps\": 17.1, \"gbps\": 10.8, \"latency_ns\": 300.0, \"contiguous_mib\": 950}" \
        power "{\"rails\": \[\], \"hwmon\": \"ina260_u14\", \"scope\": \"the module's 5 V supply, without the carrier board\", \"fallback_rails\": \[\], \"fallback_scope\": \"\"}"]]
