// The accelerator: its units and the channels between them. docs/internals/hls.md has the picture.
//
// Include a platform first: vitis.hpp, or sim/systemc/platform.hpp. It says what a stream, a pair
// of slots, a port and a process are. A channel's last argument is its latency, the cycles from
// the loop iteration that writes to the first that can read. Only the timed model uses it.
#pragma once

#include "activations.hpp"
#include "array.hpp"
#include "drain.hpp"
#include "fetch.hpp"

namespace cnna {

// Runs a program, as one dataflow region. Every channel has one writer and one reader, and all
// lead forwards but those that tell of a passed fence, and some of a core with fusion.
template <class S>
void core(uint64_t program, uint32_t length, uint32_t& status,
          ReadPort<typename S::ProgramBeat> program_port,
          ReadPort<typename S::WeightBeat> weights_port,
          ReadPort<typename S::WeightBeat> weights2_port,  // unused with one port for weights
          ReadPort<typename S::MapBeat> maps_port, ReadPort<typename S::MapBeat> operands_port,
          WritePort<typename S::MapBeat> results_port) {
  HLS_PRAGMA(dataflow)
  CNNA_STREAM(typename S::ProgramBeat, instructions, S::kProgramDepth, kQueueLatency + 1);
  CNNA_STREAMS(Order<Box>, weight_boxes, S::kWeightPorts, S::kQueueDepth, kQueueLatency);
  CNNA_STREAM(Order<Blocks>, blocks, S::kQueueDepth, kQueueLatency);
  CNNA_STREAM(Order<Read>, map_boxes, S::kQueueDepth, kQueueLatency);
  CNNA_STREAM(Order<Load>, loads, S::kQueueDepth, kQueueLatency);
  CNNA_STREAM(Order<Compute>, computes, S::kQueueDepth, kQueueLatency);
  CNNA_STREAM(Order<Store>, operand_orders, S::kQueueDepth, kQueueLatency);
  CNNA_STREAM(Order<Store>, drains, S::kQueueDepth, kQueueLatency);
  CNNA_STREAM(Order<Output>, outputs, S::kQueueDepth, kQueueLatency);
  CNNA_STREAM(bool, loads_pass, S::kQueueDepth, 1);
  CNNA_STREAM(bool, operands_pass, S::kQueueDepth, 1);

  CNNA_STREAMS(typename S::WeightBeat, weights, S::kWeightPorts, S::kWeightDepth, kReadLatency);
  CNNA_STREAMS(typename S::WeightRow, shadow, S::kInLanes, 1, 1);
  CNNA_STREAM(typename S::MapBeat, maps, S::kMapDepth, kReadLatency);
  CNNA_SLOTS(typename S::ActivationSlot, activations, 1);
  CNNA_STREAM(Pixel<S>, pixels, S::kPixelDepth, 1);
  CNNA_SLOTS(typename S::AccumulatorSlot, accumulators, kArrayLatency + S::kCascadeLatency);
  CNNA_STREAM(Order<Read>, operand_boxes, 2, 1);
  CNNA_STREAM(typename S::MapBeat, operands, S::kMapDepth, kReadLatency);
  CNNA_STREAM(typename S::MapBeat, results, S::kMapDepth, S::kResultLatency);

  // These carry nothing on a core without fusion.
  CNNA_STREAMS(Order<Access>, load_accesses, kMapMemories, S::kAccessDepth, kQueueLatency);
  CNNA_STREAMS(Order<Access>, operand_accesses, kMapMemories, S::kAccessDepth, kQueueLatency);
  CNNA_STREAM(bool, written_for_loads, S::kCompleteDepth, 1);
  CNNA_STREAM(bool, written_for_operands, S::kCompleteDepth, 1);
  CNNA_STREAM(bool, kept_for_loads, S::kCompleteDepth, 0);
  CNNA_STREAM(bool, kept_for_operands, S::kCompleteDepth, 0);
  CNNA_STREAM(bool, kept_for_writer, S::kCompleteDepth, 0);
  CNNA_STREAM(bool, load_goes, S::kAccessDepth, 1);
  CNNA_STREAM(bool, operand_goes, S::kAccessDepth, 1);
  CNNA_STREAM(Box, asked_copies, S::kQueueDepth, 1);
  CNNA_STREAM(Order<Box>, ready_copies, 2, 1);
  CNNA_STREAM(Order<Box>, copy_boxes, 2, 0);
  CNNA_STREAM(typename S::Word, copies, S::kPixelDepth, kCopyLatency);
  CNNA_STREAM(Box, asked_residuals, S::kQueueDepth, 1);
  CNNA_STREAM(Order<Box>, residual_boxes, 2, 1);
  CNNA_STREAM(typename S::Word, residuals, S::kResidualDepth, kCopyLatency + kQueueLatency);
  CNNA_STREAM(Order<Box>, kept_boxes, S::kAccessDepth, kQueueLatency);
  CNNA_STREAM(typename S::MapBeat, kept, S::kKeptDepth, S::kResultLatency - 2);  // no writer
  CNNA_STREAM(Counters, snapshots, 4, 1);
  CNNA_STREAM(bool, weights_wanted, 2, 0);
  CNNA_STREAM(bool, slot_freed, 2, 0);

  CNNA_PROCESS(read_program<S>(program_port, program, length, instructions));
  CNNA_PROCESS(dispatch<S>(instructions, length, weight_boxes, blocks, map_boxes, loads, computes,
                           operand_orders, drains, outputs, kept_boxes, load_accesses,
                           operand_accesses, status));
  if (S::kFusion) {
    CNNA_PROCESS(follow_dram(load_accesses[kDram], written_for_loads, load_goes));
    CNNA_PROCESS(follow_dram(operand_accesses[kDram], written_for_operands, operand_goes));
    CNNA_PROCESS(
        follow_scratchpad(load_accesses[kScratchpad], kept_for_loads, asked_copies, ready_copies));
    CNNA_PROCESS(follow_scratchpad(operand_accesses[kScratchpad], kept_for_operands,
                                   asked_residuals, residual_boxes));
  }
  CNNA_PROCESS(read_weights<S>(weights_port, weight_boxes[0], weights[0]));
  if (S::kWeightPorts == 2) {
    constexpr int kLast = S::kWeightPorts - 1;
    CNNA_PROCESS(read_weights<S>(weights2_port, weight_boxes[kLast], weights[kLast]));
  }
  CNNA_PROCESS(load_weights<S>(blocks, weights, shadow, weights_wanted));
  CNNA_PROCESS(read_maps<S>(maps_port, map_boxes, loads_pass, load_goes, maps, asked_copies));
  CNNA_PROCESS(fill_activations<S>(loads, maps, ready_copies, copy_boxes, copies, activations));
  CNNA_PROCESS(scan_windows<S>(computes, activations, pixels, slot_freed));
  CNNA_PROCESS(run_array<S>(pixels, shadow, weights_wanted, slot_freed, accumulators, snapshots));
  CNNA_PROCESS(list_operands<S>(operand_orders, operand_boxes));
  CNNA_PROCESS(read_maps<S>(operands_port, operand_boxes, operands_pass, operand_goes, operands,
                            asked_residuals));
  CNNA_PROCESS(drain<S>(drains, accumulators, snapshots, operands, residuals, results, kept));
  if (S::kFusion) {
    CNNA_PROCESS(run_scratchpad<S>(kept_boxes, kept, kept_for_loads, kept_for_operands,
                                   kept_for_writer, residual_boxes, residuals, copy_boxes, copies));
  }
  CNNA_PROCESS(write_results<S>(results_port, outputs, results, kept_for_writer, loads_pass,
                                operands_pass, written_for_loads, written_for_operands));
  CNNA_JOIN();
}

}  // namespace cnna
