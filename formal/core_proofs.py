"""The proofs of the whole core: its buses, its coming to rest, and its FIFOs and counters.

Each keeps the few units that its claims are about, and frees what the others tell them.
"""

from __future__ import annotations

from collections.abc import Iterator

from formal.proof import Design, Fault, Method, Patterns, Proof

_RULES = ("channel_rules", "burst_rules", "open_bursts", "write_rules", "control_rules", "monitor")
_CHECKS = ("surroundings", "unit_invariants", "rest", "heads", "ledgers", "port_ledgers")
_FILES = (*(f"sim/cnna_{n}.sv" for n in _RULES), *(f"formal/cnna_{n}.sv" for n in _CHECKS))


def _core(name: str, burst: int, **parameters: int) -> Design:
    parameters |= {"ActivationKib": 1, "AccumulatorPixels": 4, "InLanes": 4, "BurstBeats": burst}
    constants = dict.fromkeys(("FetchFifoBeats", "WeightFifoBeats", "MapFifoBeats"), 2 * burst)
    constants |= {"FetchBurstBeats": burst, "QueueDepth": 2, "ResidualFifoWords": 2}
    constants |= {"MostOpenBursts": 2, "ReportBits": 64}
    return Design(name, "cnna_core", _FILES, parameters, constants, unknown_steps=2)


_ALL = dict.fromkeys(("Fusion", "PixelReader", "Gating", "Pumping", "Pairing"), 1)
_ALL |= {"WeightPorts": 2, "DepthwiseTaps": 2}
FUSED = _core("fused", burst=2, WordBits=8, OutLanes=8, AxiBits=256, **_ALL)
PROTECTED = _core("protected", burst=2, WordBits=8, OutLanes=8, AxiBits=256, Protection=2, **_ALL)
PLAIN = _core("plain", burst=4, WordBits=16, OutLanes=4, AxiBits=32, Gating=0)


def _words(text: str) -> Patterns:
    return tuple(text.split())


_RESET = ("u_surroundings.long_reset",)
_RESTED = (*_RESET, "u_ledgers.rested")
_QUEUES = _words("""
    u_load_boxes.u_queue.u_queue.* u_operand_boxes.u_queue.u_queue.* u_store.u_queue.*
    u_drain.g_fusion.u_queue.u_queue.* u_drain.g_dram_only.u_queue.* u_store.u_queued.* u_heads.*
""")
_SLOTS = _words("""
    u_ledgers.slots.accumulators u_compute.u_sequencer.u_open_accumulators.* u_drain.u_finished.*
""")

_INTO_THE_DELAY = " && to_chip, chip_index, marks, frees}),\n        .data_o"  # not into its check

# A run starts and stops at any time.
_ANY_RUN = _words("""
    u_control.settling_q u_control.start_q u_control.abort_q u_control.read_error_q
    u_control.write_error_q u_control.finished_i u_control.bad_instruction_i u_control.alarm_i
""")
_ANY_BOX = _words("*u_bursts.left_m1_q *u_bursts.row_address *u_bursts.at_end")
# Every loop and every wait ends at any time.
_ANY_LOOPS = (*_ANY_BOX, *_words("*.at_end_q *.too_few *.fits *.last_pixel u_drain.segment_q"))
# A port takes boxes and gives beats at any time.
_ANY_PORTS = _words("""
    *.credit_q *.may_open *.any_open u_writer.unclaimed_q *.u_beats.data_o
    u_program.u_beats.valid_o u_maps.u_beats.valid_o u_operands.u_beats.valid_o
    *.u_reader.u_beats.valid_o
""")
_ANY_COMPUTES = _words("u_compute.push_i u_compute.compute u_compute.weights_loaded")
_ANY_STORES = _words("u_drain.push_i u_drain.store_i u_drain.fence_passed_i")
_ANY_DRAINING = _words("u_drain.has_slot u_drain.has_place_i u_drain.residual_valid_i")
_ANY_FETCH = _words("u_fetch.pending_q u_fetch.instruction_o")
_ANY_OTHER_ROOM = _words("""
    u_compute.room_o u_weights.room_o room_for_pixels u_load_boxes.g_fusion.fill_room
    u_operand_boxes.chip_room_i u_store.has_place u_store.mark_beat_i
""")


def _other_ports(name: str) -> Patterns:
    ports = ("program", "weights", "maps", "operands", "writer")
    return tuple(f"{port}_quiet" for port in ports if port != name)


def _control(core: Design) -> Iterator[Proof]:
    yield Proof(
        "control",
        core,
        Method.REACHABILITY,
        claims=_words("u_monitor.u_control.* u_rest.run_*"),
        covers=("u_rest.run_*",),
        fault=Fault("control", "!write_ready_o && !bvalid_o", "!write_ready_o"),
        assumes=(*_RESET, "u_surroundings.u_host_*"),
        frees=_words("""
            *.any_open u_control.settling_q u_control.finished_i u_control.bad_instruction_i
            u_control.alarm_i
        """),
    )
    yield Proof(
        "settling",
        core,
        Method.INDUCTION,
        claims=("u_monitor.rests_between_runs", "u_rest.settles"),
        covers=("u_ledgers.a_run_starts",),
        fault=Fault("control", " && settling_q == '0", ""),
        assumes=_RESET,
        frees=(*_ANY_RUN[1:], "u_control.quiet_i"),
    )


def _units(core: Design) -> Iterator[Proof]:
    def proof(
        name: str, method: Method, claims: Patterns, cover: str, fault: Fault, **given: Patterns
    ) -> Proof:
        assumes = (*_RESTED, *given.get("assumes", ()))
        frees = (*_ANY_RUN, *_ANY_LOOPS, *_ANY_PORTS, *given["frees"])
        return Proof(name, core, method, claims, (cover,), fault, assumes, frees)

    yield Proof(
        "pipelines",
        core,
        Method.REACHABILITY,
        claims=("u_ledgers.*_start_empty", "u_ledgers.rested"),
        covers=("u_ledgers.a_run_starts",),
        fault=Fault("sequencer", "wants_weights_o, walking_q, recent", "wants_weights_o, recent"),
        assumes=(*_RESET, "u_monitor.rests_between_runs"),
        frees=(
            *(*_ANY_RUN, *_ANY_LOOPS, *_ANY_PORTS, *_ANY_COMPUTES, *_ANY_STORES, *_ANY_DRAINING),
            *(*_ANY_FETCH, "u_compute.u_sequencer.has_a*", "copy_wanted"),
        ),
    )
    yield proof(
        "queues",
        Method.REACHABILITY,
        _QUEUES,
        "u_heads.a_queue_is_full",
        Fault("fetch", "push_o = pending_q & room_i", "push_o = pending_q"),
        assumes=("u_heads.legal_source",),
        frees=(*_ANY_DRAINING, *_ANY_OTHER_ROOM, "u_store.g_fusion.stored", "*.u_queue.passed"),
    )
    yield proof(
        "streams",
        Method.REACHABILITY,
        _words("""
            u_compute.u_queue.* u_weights.g_port*.u_queue.* u_weights.*.u_box.*
            u_program.*.u_box.* u_program.u_beats.pops_only_data
            u_maps.u_beats.pops_only_data u_operands.u_beats.pops_only_data
            u_weights.*.u_beats.pops_only_data
        """),
        "u_compute.u_queue.*is_full",
        Fault("weight_loader", "beat_pop_o = write && ends_beat", "beat_pop_o = ends_beat"),
        frees=(*_ANY_FETCH, "u_compute.u_sequencer.has_a*", "u_load_boxes.room_o"),
    )
    yield proof(
        "boxes",
        Method.INDUCTION,
        _words("u_maps.*.u_box.* u_operands.*.u_box.* u_writer.*.u_box.*"),
        "u_writer.*.box_is_done",
        Fault("loads", "if (box_done_i) padded_q", "if (box_valid_o) padded_q"),
        assumes=_QUEUES,
        frees=(*_ANY_DRAINING, *_ANY_OTHER_ROOM, "u_store.g_fusion.stored", "*.u_queue.passed"),
    )
    yield proof(
        "fences",
        Method.INDUCTION,
        ("u_ledgers.fences.*", "*.u_passed.*"),
        "u_ledgers.fences.loads_lag",
        Fault("store", "fence_passed_o <= !reports", "fence_passed_o <= 1'b1"),
        assumes=_QUEUES,
        frees=(*_ANY_DRAINING, *_ANY_OTHER_ROOM, "u_store.g_fusion.stored"),
    )
    slots_frees = (*_ANY_COMPUTES, *_ANY_STORES, *_ANY_DRAINING[1:], "u_compute.filled")
    yield proof(
        "accumulators",
        Method.INDUCTION,
        _SLOTS,
        "u_ledgers.slots.both_finished",
        Fault("sequencer", "has_activations && has_accumulators && has_weights\n", "has_weights\n"),
        assumes=("u_ledgers.slots.*_start_empty",),
        frees=slots_frees,
    )
    yield proof(
        "activations",
        Method.REACHABILITY,
        _words("""
            u_compute.u_sequencer.u_full_activations.* u_compute.u_activations.u_free.*
            u_ledgers.*.words.copies *.u_scratchpad.u_copies.* u_load_boxes.g_fusion.u_fills.*
        """),
        "u_ledgers.slots.both_filled",
        Fault("sequencer", "take = block_valid_q && has_activations", "take = block_valid_q"),
        assumes=("u_ledgers.*.words.*_start_empty",),
        frees=(
            *_ANY_COMPUTES,
            *_words("""
                u_compute.map_valid_i u_compute.map_last_i u_load_boxes.valid u_load_boxes.load
                u_load_boxes.pop u_compute.u_sequencer.has_accumulators *.reads_residual
            """),
        ),
    )
    yield proof(
        "write-places",
        Method.INDUCTION,
        _words("u_ledgers.places.beats u_store.u_places.* u_writer.u_beats.*"),
        "u_ledgers.places.full",
        Fault("drain", "(has_place_i || to_chip) && ", ""),
        assumes=("u_ledgers.places.*_start_empty", "u_heads.drain_state"),
        frees=(
            *_ANY_STORES,
            *_words("""
                u_drain.has_slot u_drain.residual_valid_i u_store.valid u_store.store
                u_store.box_done_i u_writer.length_valid
            """),
        ),
    )
    if not core.parameters.get("Fusion"):
        return
    yield proof(
        "residuals",
        Method.REACHABILITY,
        _words("""
            u_ledgers.*.words.residual *.u_scratchpad.u_places.* *.u_scratchpad.u_words.*
            *.u_scratchpad.u_residuals.*
        """),
        "u_ledgers.*.residuals_wait",
        Fault("scratchpad", "residual_ready && has_place", "residual_ready"),
        assumes=("u_ledgers.*.words.*_start_empty",),
        frees=(
            *(*_ANY_STORES, *_ANY_DRAINING[:2]),
            *_words("u_operand_boxes.valid u_operand_boxes.started_q u_operand_boxes.store"),
        ),
    )
    yield proof(
        "stores-on-chip",
        Method.INDUCTION,
        ("u_ledgers.*.stores.on_chip", "u_store.g_fusion.u_stored.*"),
        "u_ledgers.*.stores.stored",
        Fault("drain", f"pop{_INTO_THE_DELAY}", f"ends_plane{_INTO_THE_DELAY}"),
        assumes=(*_QUEUES, "u_ledgers.*.stores.*_start_empty"),
        frees=(*_ANY_DRAINING, *_ANY_OTHER_ROOM),
    )
    yield proof(
        "snapshots",
        Method.INDUCTION,
        ("u_ledgers.*.snapshots.kept_*",),
        "u_ledgers.*.snapshots.three_kept",
        Fault("snapshots", "read_q  <= '1", "read_q  <= '0"),
        assumes=(*_SLOTS, "u_ledgers.slots.*_start_empty", "u_ledgers.*.snapshots.*_start_empty"),
        frees=slots_frees,
    )


def _reads(core: Design, port: str, unit: str, fault: Fault) -> Proof:
    quiet = unit.partition(".")[0].removeprefix("u_")
    own = ("u_beats.u_*", "u_ends_box.*", "u_open.*", "u_credits.*")
    return Proof(
        f"{port}-reads",
        core,
        Method.INDUCTION,
        claims=(
            *(f"u_monitor.u_{port}_ar.*", f"u_surroundings.u_{port}.u_open.*"),
            *(f"u_rest.*u_{port}.*", f"u_ports.*{port}_reads.*"),
            *(f"{unit}.{name}" for name in own),
        ),
        covers=(f"u_rest.*u_{port}.*", f"{unit}.u_beats.*is_full"),
        fault=fault,
        assumes=(*_RESET, f"u_surroundings.u_{port}.as_asked*", f"{unit}.u_beats.pops_only_data"),
        frees=(
            *(*_ANY_RUN, *_ANY_BOX, *_other_ports(quiet)),
            *(f"{unit}.{name}" for name in ("box_valid_i", "box_goes_on_i", "pop_i")),
        ),
    )


def _buses(core: Design) -> Iterator[Proof]:
    forgets = Fault("reader", "else if (arready_i) ar_o.valid", "else ar_o.valid")
    overruns = Fault("reader", "&& credit_q && may_open", "&& may_open")
    goes_on = Fault("reader", " && !halt_i", "")
    ends_early = Fault("reader", "quiet_o = !any_open", "quiet_o = !ar_o.valid")
    crosses = Fault("bursts", "to_boundary_m1 = ~beat_q[BurstShift-1:0]", "to_boundary_m1 = '1")
    yield _reads(core, "program", "u_program", forgets)
    yield _reads(core, "weights", "u_weights.g_port?0?.u_reader", overruns)
    if core.parameters.get("WeightPorts") == 2:
        yield _reads(core, "weights2", "u_weights.g_port?1?.u_reader", crosses)
    yield _reads(core, "maps", "u_maps", goes_on)
    yield _reads(core, "results", "u_operands", ends_early)
    yield Proof(
        "writes",
        core,
        Method.INDUCTION,
        claims=_words("""
            u_monitor.u_results_aw.* u_monitor.u_results_w.* u_rest.u_writes.* u_writer.u_credits.*
            u_writer.u_may_open.* u_writer.u_open.* u_writer.u_lengths.* u_writer.g_counted.*
            u_ports.writes.*
        """),
        covers=("u_rest.u_writes.*", "u_writer.u_lengths.*is_full"),
        fault=Fault("writer", "unclaimed_q > CountBits", "unclaimed_q >= CountBits"),
        assumes=(*_RESET, "u_surroundings.only_when_written", "u_writer.u_beats.*"),
        frees=(
            *(*_ANY_RUN, *_ANY_BOX, *_other_ports("writer")),
            *_words("u_writer.box_valid_i u_writer.box_is_store_i u_writer.push_i u_writer.data_i"),
        ),
    )


def _idle_port(core: Design) -> Proof:
    return Proof(
        "weights2-idle",
        core,
        Method.REACHABILITY,
        claims=("u_monitor.u_weights2_ar.*", "u_surroundings.u_weights2.u_open.*"),
        covers=("u_ledgers.a_run_starts",),
        fault=Fault("core", "weights_ar[WeightPorts-1] : '0", "weights_ar[WeightPorts-1] : '1"),
        assumes=(*_RESET, "u_surroundings.u_weights2.as_asked*"),
        frees=("rst",),
    )


def _pixels(core: Design) -> Proof:
    return Proof(
        "pixels",
        core,
        Method.INDUCTION,
        claims=("u_ledgers.pixels.*", "g_pixels.u_pixels.u_loads.*"),
        covers=("u_ledgers.pixels.finishes",),
        fault=Fault("pixels", "push_i && has_beats", "push_i"),
        assumes=(
            *_RESTED,
            *_words("""
                *.legal_* u_heads.loads_* u_load_boxes.u_queue.u_queue.* u_maps.u_beats.u_*
                u_maps.u_ends_box.* u_surroundings.u_maps.as_asked*
            """),
        ),
        frees=(
            *(*_ANY_RUN, *_ANY_LOOPS),
            *_words("""
                *.any_open u_maps.credit_q u_fetch.beat_i u_fetch.beat_valid_i u_fetch.beat_last_i
                u_store.room_o u_drain.room_o u_operand_boxes.room_o u_compute.room_o
                u_weights.room_o u_load_boxes.u_queue.passed u_load_boxes.g_fusion.fill_room
                *.any_free u_compute.fill_i *.past_beats_q g_pixels.u_pixels.x_q
                g_pixels.u_pixels.end_q g_pixels.u_pixels.due_m1_q
            """),
        ),
    )


PROOFS = [
    *(*_control(FUSED), *_units(FUSED), *_buses(FUSED), _pixels(FUSED)),
    *(*_control(PROTECTED), *_units(PROTECTED), *_buses(PROTECTED), _pixels(PROTECTED)),
    *(*_control(PLAIN), *_units(PLAIN), *_buses(PLAIN), _idle_port(PLAIN)),
]
