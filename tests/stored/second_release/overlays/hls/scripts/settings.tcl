# Written by `cnna build`. For other settings, run that again.
namespace eval cnna {}
set ::cnna::settings [dict create \
    core hls \
    top cnna_core \
    sources [list \
        hls/top.cpp] \
    cflags [list \
        -std=c++14 \
        -DCNNA_WORD_BITS=16 \
        -DCNNA_IN_LANES=8 \
        -DCNNA_OUT_LANES=24 \
        -DCNNA_ACTIVATION_KIB=256 \
        -DCNNA_ACCUMULATOR_PIXELS=512 \
        -DCNNA_AXI_BITS=64 \
        -DCNNA_BURST_BEATS=16 \
        -DCNNA_PAIRING=0 \
        -DCNNA_PUMPING=0 \
        -DCNNA_WEIGHT_PORTS=1 \
        -DCNNA_FUSION=0 \
        -DCNNA_DEPTHWISE_TAPS=1 \
        -DCNNA_PIXEL_READER=0 \
        -DCNNA_GATING=1 \
        -DCNNA_PRODUCTS_PER_DSP=1 \
        -DCNNA_ACTIVATION_URAM=0] \
    family zynq-7000 \
    part xc7z020clg400-1 \
    board_part tul.com.tw:pynq-z2:part0:1.0 \
    config [dict create \
        word_bits 16 \
        in_lanes 8 \
        out_lanes 24 \
        activation_kib 256 \
        accumulator_pixels 512 \
        axi_bits 64 \
        burst_beats 16 \
        clock_mhz 125.0 \
        dram_gbps 1.47 \
        dram_latency_ns 300.0 \
        products_per_dsp 1 \
        pairing 0 \
        pumping 0 \
        weight_ports 1 \
        activation_uram 0 \
        gating 1 \
        fusion 0 \
        depthwise_taps 1 \
        pixel_reader 0 \
        protection "\"none\""] \
    manifest [dict create \
        format 1 \
        cnna "\"0.1.0\"" \
        core "\"hls\"" \
        board "\"pynq-z2\"" \
        chip "{\"family\": \"zynq-7000\", \"part\": \"xc7z020clg400-1\", \"lut\": 53200, \"ff\": 106400, \"dsp\": 220, \"bram36\": 140, \"max_clock_mhz\": 125.0, \"uram\": 0, \"board_part\": \"tul.com.tw:pynq-z2:part0:1.0\"}" \
        dram "{\"size_mib\": 512, \"peak_gbps\": 2.1, \"gbps\": 1.47, \"latency_ns\": 300.0, \"contiguous_mib\": 128}" \
        power "{\"rails\": \[\], \"hwmon\": \"\", \"scope\": \"\", \"fallback_rails\": \[\], \"fallback_scope\": \"\"}"]]
