// Reads the program, and hands each instruction to the queues of the units that have a part in it.
#pragma once

#include "movers.hpp"
#include "waits.hpp"

namespace cnna {

// Follows the slots through the program as a serial execution would. Nothing can abort this core,
// so an instruction that would wait for a slot for ever is refused.
template <class S>
class Ledger {
 public:
  uint8_t loaded = 0, opened = 0;  // activation and accumulator slots so far; they wrap

  // Books the instruction, unless it is unknown or cannot run now.
  bool admit(const Instruction& instruction) {
    HLS_PRAGMA(inline)
    const Compute compute = Compute::decode(instruction);
    switch (Opcode(compute.opcode)) {
      case Opcode::kLoad:
        if (full_ == 2 || !makes_sense(Load::decode(instruction))) return false;
        ++full_, ++loaded;
        return true;
      case Opcode::kCompute:
        if (full_ == 0 || finished_ == 2) return false;
        opened += !open_;
        open_ = !compute.finish;
        finished_ += compute.finish;
        full_ -= compute.free;
        return true;
      case Opcode::kStore:
        if (finished_ == 0) return false;
        freed_ = !keeps_slot<S>(Store::decode(instruction));
        finished_ -= freed_;
        return true;
      case Opcode::kMark:
        return S::kFusion && freed_;
      case Opcode::kFence:
      case Opcode::kQuery:
        return true;
    }
    return false;
  }

 private:
  static bool makes_sense(const Load& load) {
    return !S::kReadsPixels || !load.pixels || (load.planes_m1 == 0 && !load.on_chip);
  }

  uint8_t full_ = 0, finished_ = 0;
  bool open_ = false;
  bool freed_ = false;  // by the latest STORE
};

template <class S>
void read_program(ReadPort<typename S::ProgramBeat> port, uint64_t address, uint32_t length,
                  Stream<typename S::ProgramBeat>& beats) {
  next_cycle();
  read_box<S::kProgramBits>(port, row(address, uint64_t{length} * S::kInstructionBeats), beats);
}

template <class S>
Instruction assemble(Stream<typename S::ProgramBeat>& beats) {
  Instruction instruction = {};
  HLS_PRAGMA(array_partition variable=instruction.word complete)
  for (int k = 0; k < S::kInstructionBeats; ++k) {
    HLS_PRAGMA(pipeline II=1)
    const typename S::ProgramBeat beat = beats.read();
    for (uint32_t word : beat.lane) instruction.shift_in<32>(word);
    next_cycle();
  }
  return instruction;
}

// After a refused instruction the rest is read and dropped, so a run leaves every channel empty.
template <class S>
void dispatch(Stream<typename S::ProgramBeat>& beats, uint32_t length,
              Queue<Box> (&weight_boxes)[S::kWeightPorts], Queue<Blocks>& blocks,
              Queue<Read>& map_boxes, Queue<Load>& loads, Queue<Compute>& computes,
              Queue<Store>& operands, Queue<Store>& drains, Queue<Output>& outputs,
              Queue<Box>& kept_boxes, Queue<Access> (&load_accesses)[kMapMemories],
              Queue<Access> (&operand_accesses)[kMapMemories], uint32_t& status) {
  Ledger<S> ledger;
  bool refused = false;
  for (uint32_t k = 0; k < length; ++k) {
    const Instruction instruction = assemble<S>(beats);
    refused = refused || !ledger.admit(instruction);
    next_cycle();
    if (refused) continue;

    const Fence fence = Fence::decode(instruction);
    const Opcode opcode = Opcode(fence.opcode);
    if (opcode == Opcode::kLoad) {
      const Load load = Load::decode(instruction);
      const bool pixels = S::kReadsPixels && load.pixels;
      const bool on_chip = S::kFusion && load.on_chip, waits = S::kFusion && load.after != 0;
      const uint64_t ahead = pixels ? load.load_levels * S::kLevelBeats
                                    : load.pad_words * (load.planes_m1 + 1u) * S::kWordBeats;
      Box box = box_of<S>(load.source, load);
      if (pixels) box.beats = load.row_beats_m1 + 1u;
      if (ahead != 0) map_boxes.write(Read::of(row(load.padding, ahead)));
      map_boxes.write(Order<Read>::of({box, on_chip, waits}));
      if (S::kFusion) announce(load_accesses, on_chip, {false, load.after});
      loads.write(Order<Load>::of(load));
    } else if (opcode == Opcode::kCompute) {
      const Compute compute = Compute::decode(instruction);
      const uint64_t share = compute.weight_beats_m1 + 1;
      for (int port = 0; port < S::kWeightPorts; ++port) {
        HLS_PRAGMA(unroll)
        const uint64_t address = compute.weights + port * share * (S::kWeightBits / 8);
        weight_boxes[port].write(Order<Box>::of(row(address, share)));
      }
      blocks.write(Order<Blocks>::of(
          {compute.weight_beats_m1, compute.weight_bits, compute.diagonal, taps_m1<S>(compute)}));
      computes.write(Order<Compute>::of(compute));
    } else if (opcode == Opcode::kStore) {
      const Store store = Store::decode(instruction);
      operands.write(Order<Store>::of(store));
      drains.write(Order<Store>::of(store));
      const Box box = box_of<S>(store.target, store);
      const bool on_chip = S::kFusion && store.on_chip;
      outputs.write(Order<Output>::of({box, on_chip ? Output::kOnChip : Output::kResults}));
      if (on_chip) kept_boxes.write(Order<Box>::of(box));
      if (S::kFusion) {
        if (store.add_residual) {
          announce(operand_accesses, store.residual_on_chip, {false, store.after});
        }
        announce(load_accesses, on_chip, {true, 0});
        announce(operand_accesses, on_chip, {true, 0});
      }
    } else if (opcode == Opcode::kMark) {
      if (S::kCounts) {
        const Box box = row(Mark::decode(instruction).target, Counters::kBytes * 8 / S::kMapBits);
        drains.write(Order<Store>::fence_with({}));
        outputs.write(Order<Output>::of({box, Output::kMark}));
      }
    } else {
      const bool queries = opcode == Opcode::kQuery;
      const uint64_t target = queries ? Query::decode(instruction).target : fence.target;
      const auto record = fence.log && S::kCounts ? Output::kCounters : Output::kNothing;
      map_boxes.write(Order<Read>::fence_with({}));
      operands.write(Order<Store>::fence_with({}));
      outputs.write(
          Order<Output>::fence_with({row(target, 0), queries ? Output::kIdentity : record}));
    }
    next_cycle(2);  // the queues' handshake
  }
  for (int port = 0; port < S::kWeightPorts; ++port) {
    HLS_PRAGMA(unroll)
    weight_boxes[port].write(Order<Box>::end());
  }
  blocks.write(Order<Blocks>::end());
  map_boxes.write(Order<Read>::end());
  loads.write(Order<Load>::end());
  computes.write(Order<Compute>::end(ledger.loaded));
  operands.write(Order<Store>::end());
  drains.write(Order<Store>::end(ledger.opened));
  outputs.write(Order<Output>::end());
  if (S::kFusion) {
    kept_boxes.write(Order<Box>::end());
    for (int memory = 0; memory < kMapMemories; ++memory) {
      HLS_PRAGMA(unroll)
      load_accesses[memory].write(Order<Access>::end());
      operand_accesses[memory].write(Order<Access>::end());
    }
  }
  status = uint32_t(refused ? Status::kBadInstruction : Status::kOk);
}

}  // namespace cnna
