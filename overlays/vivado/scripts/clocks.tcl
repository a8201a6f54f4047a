# The clocks. An unpumped core runs on the processor's first fabric clock. For a pumped one, that
# clock has half of the bus clock's rate, and feeds an MMCM:
#
#     ps -> mmcm -> clk_out1, the fast clock        ps -> to_mmcm -> mmcm_control -> mmcm/reset
#                -> clk_out2, the bus clock                          mmcm_control <- mmcm/locked
#
# docs/internals/overlay.md gives the reasons, and the sources of the settings and limits.

namespace eval cnna {
    # The bus clock over the MMCM's input. With 1, a PLL of 1500 MHz could not make 200 MHz.
    variable bus_ratio 2
    variable least_input_mhz 10.0

    # The limits hold for all speed grades. Only UltraScale+ has matched routing, with which the
    # wizard divides one output of the MMCM in two BUFGCE_DIVs (PG065, "Auto Buffer Selection").
    variable mmcms {
        zynq-ultrascale+ {
            least_vco_mhz 800.0  most_vco_mhz 1600.0  most_multiplier 128
            constraints scripts/matched_clocks.xdc
            buffers {
                OPTIMIZE_CLOCKING_STRUCTURE_EN true
                CLKOUT1_DRIVES Buffer  CLKOUT1_MATCHED_ROUTING true
                CLKOUT2_DRIVES Buffer  CLKOUT2_MATCHED_ROUTING true
            }
        }
        zynq-7000 {
            least_vco_mhz 600.0  most_vco_mhz 1200.0  most_multiplier 64
            constraints {}
            buffers {CLKOUT1_DRIVES BUFG  CLKOUT2_DRIVES BUFG}
        }
    }
}

proc cnna::mmcm {key} {
    variable mmcms
    return [dict get $mmcms [setting family] $key]
}

proc cnna::is_pumped {} {
    return [setting config pumping]
}

# The bus clock over the processor's fabric clock.
proc cnna::fabric_ratio {} {
    variable bus_ratio
    return [expr {[is_pumped] ? $bus_ratio : 1}]
}

proc cnna::bus_clock {} {
    return [expr {[is_pumped] ? "mmcm/clk_out2" : "ps/[processor clock]"}]
}

# Returns the bus clock in MHz: the fastest up to `ceiling` that the processor can make.
proc cnna::add_clocks {ceiling} {
    set mhz [choose_clock $ceiling]
    if {[is_pumped]} {
        add_mmcm $mhz
        add_mmcm_control
    }
    add_reset reset [bus_clock]
    if {[is_pumped]} {
        connect_pins mmcm/locked reset/dcm_locked
    }
    return $mhz
}

# Vivado knows the board's PLL and its dividers, so it is asked. It may round a request upwards.
proc cnna::choose_clock {ceiling} {
    set ratio [expr {double([fabric_ratio])}]
    for {set request $ceiling} {$request > $ceiling / 2.0} {set request [just_below $request]} {
        configure ps [list [processor wanted_mhz] [format %.3f [expr {$request / $ratio}]]]
        set mhz [expr {$ratio * [get_property CONFIG.[processor actual_mhz] [get_bd_cells ps]]}]
        if {[at_most $mhz $ceiling]} {
            return [expr {round($mhz * 1000) / 1000.0}]
        }
    }
    fail "the processor makes no clock near [format %g $ceiling] MHz. Choose another clock_mhz."
}

# For a bus clock of `mhz`. The VCO is as fast as it may be, which gives the least jitter and the
# most room to lower the clock on the board. It keeps clear of its limit, since Vivado rounds periods.
proc cnna::plan_mmcm {mhz} {
    variable bus_ratio
    variable least_input_mhz
    set fast_ratio [expr {2 * $bus_ratio}]
    set divider [expr {min(int(0.999 * [mmcm most_vco_mhz] / (2 * $mhz)),
                           [mmcm most_multiplier] / $fast_ratio)}]
    set multiplier [expr {$divider * $fast_ratio}]
    set input_mhz [expr {$mhz / $bus_ratio}]
    if {$input_mhz < $least_input_mhz || $input_mhz * $multiplier < [mmcm least_vco_mhz]} {
        missing "the MMCM cannot make a pumped core's clocks for $mhz MHz: it needs a bus clock of\
            at least [format %g [expr {$least_input_mhz * $bus_ratio}]] MHz, with an even multiple\
            from [format %g [mmcm least_vco_mhz]] to [format %g [mmcm most_vco_mhz]] MHz. Choose\
            another clock_mhz, or set pumping=0."
    }
    set lowest [expr {$bus_ratio * max($least_input_mhz, [mmcm least_vco_mhz] / $multiplier)}]
    return [dict create divider $divider multiplier $multiplier lowest_mhz $lowest]
}

# What loading needs to know of the MMCM, as members of a JSON object.
proc cnna::describe_mmcm {mhz} {
    variable bus_ratio
    set plan [plan_mmcm $mhz]
    return [dict create \
        control {"mmcm_control"} \
        bus_ratio $bus_ratio \
        vco_mhz [format %.3f [expr {$mhz / $bus_ratio * [dict get $plan multiplier]}]] \
        lowest_clock_mhz [expr {ceil([dict get $plan lowest_mhz] * 1000) / 1000}]]
}

proc cnna::add_mmcm {mhz} {
    variable bus_ratio
    # The wizard's input must equal the pin's figure to the hertz.
    set fabric [get_bd_pins ps/[processor clock]]
    set input_mhz [expr {[get_property CONFIG.FREQ_HZ $fabric] / 1e6}]
    add_ip clk_wiz mmcm [list \
        PRIMITIVE MMCM  PRIM_SOURCE No_buffer  PRIM_IN_FREQ [format %.6f $input_mhz] \
        USE_LOCKED true  USE_RESET true  RESET_TYPE ACTIVE_HIGH  CLKOUT2_USED true \
        CLKOUT1_REQUESTED_OUT_FREQ [format %.6f [expr {2 * $bus_ratio * $input_mhz}]] \
        CLKOUT2_REQUESTED_OUT_FREQ [format %.6f [expr {$bus_ratio * $input_mhz}]] \
        {*}[mmcm buffers]]
    # Left to itself, the wizard picks a VCO of its own, and clocks that are only nearly 2 to 1.
    configure mmcm [list OVERRIDE_MMCM true {*}[mmcm_dividers $mhz]]
    connect_pins ps/[processor clock] mmcm/clk_in1

    foreach path [mmcm constraints] {
        add_files -fileset constrs_1 -norecurse $path
        set_property used_in_synthesis false [get_files [file tail $path]]
    }
}

proc cnna::mmcm_dividers {mhz} {
    set plan [plan_mmcm $mhz]
    dict with plan {
        return [list MMCM_DIVCLK_DIVIDE 1  MMCM_CLKFBOUT_MULT_F $multiplier.000 \
            MMCM_CLKOUT0_DIVIDE_F $divider.000  MMCM_CLKOUT1_DIVIDE [expr {2 * $divider}]]
    }
}

# The wizard only warns of a setting that it ignores, and the manifest's lowest clock rests on these.
proc cnna::check_mmcm {mhz} {
    foreach {key wanted} [mmcm_dividers $mhz] {
        set found [get_property CONFIG.$key [get_bd_cells mmcm]]
        if {$found != $wanted} {
            fail "the Clocking Wizard changed $key from $wanted to $found. Use another release of\
                Vivado, or set pumping=0."
        }
    }
}

# The host resets the MMCM and reads LOCKED here. The bus clock stops meanwhile, so this has a port
# of the processor's and a reset to itself, on the fabric clock.
proc cnna::add_mmcm_control {} {
    set clock ps/[processor clock]
    configure ps [processor second_control_settings]
    add_reset mmcm_reset $clock
    add_ip axi_gpio mmcm_control {
        C_GPIO_WIDTH 1  C_ALL_OUTPUTS 1  C_IS_DUAL 1  C_GPIO2_WIDTH 1  C_ALL_INPUTS_2 1
    }
    connect_pins $clock mmcm_control/s_axi_aclk ps/[processor second_control_clock]
    connect_pins mmcm_reset/peripheral_aresetn mmcm_control/s_axi_aresetn
    connect_pins mmcm_control/gpio_io_o mmcm/reset
    connect_pins mmcm/locked mmcm_control/gpio2_io_i
    add_interconnect to_mmcm $clock mmcm_reset ps/[processor second_control] mmcm_control/S_AXI
    map_registers [processor second_control_base] mmcm_control/S_AXI/Reg
}

proc cnna::add_reset {name clock} {
    add_ip proc_sys_reset $name
    connect_pins $clock $name/slowest_sync_clk
    connect_pins ps/[processor reset] $name/ext_reset_in
}
