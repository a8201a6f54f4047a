// Reads the program, and hands each instruction to the queues of the units that have a part in it.
#pragma once

#include "movers.hpp"

namespace cnna {

// Follows the slots through the program as a serial execution would. Nothing can abort this core,
// so an instruction that would wait for a slot for ever is refused.
class Ledger {
 public:
  uint8_t loaded = 0, opened = 0;  // activation and accumulator slots so far; they wrap

  // Books the instruction, unless it is unknown or cannot run now.
  bool admit(const Instruction& instruction) {
    HLS_PRAGMA(inline)
    const Compute compute = Compute::decode(instruction);
    switch (Opcode(compute.opcode)) {
      case Opcode::kLoad:
        if (full_ == 2) return false;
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
        finished_ -= !Store::decode(instruction).upper;
        return true;
      case Opcode::kFence:
      case Opcode::kQuery:
        return true;
    }
    return false;
  }

 private:
  uint8_t full_ = 0, finished_ = 0;
  bool open_ = false;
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
              Queue<Box>& map_boxes, Queue<Load>& loads, Queue<Compute>& computes,
              Queue<Store>& operands, Queue<Store>& drains, Queue<Output>& outputs,
              uint32_t& status) {
  Ledger ledger;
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
      const Box padding = row(load.padding, (load.planes_m1 + 1u) * uint64_t{S::kWordBeats});
      if (load.pad_words) map_boxes.write(Order<Box>::of(padding));
      map_boxes.write(Order<Box>::of(box_of<S>(load.source, load)));
      loads.write(Order<Load>::of(load));
    } else if (opcode == Opcode::kCompute) {
      const Compute compute = Compute::decode(instruction);
      const uint64_t share = compute.weight_beats_m1 + 1;
      for (int port = 0; port < S::kWeightPorts; ++port) {
        HLS_PRAGMA(unroll)
        const uint64_t address = compute.weights + port * share * (S::kWeightBits / 8);
        weight_boxes[port].write(Order<Box>::of(row(address, share)));
      }
      blocks.write(
          Order<Blocks>::of({compute.weight_beats_m1, compute.weight_bits, compute.diagonal}));
      computes.write(Order<Compute>::of(compute));
    } else if (opcode == Opcode::kStore) {
      const Store store = Store::decode(instruction);
      operands.write(Order<Store>::of(store));
      drains.write(Order<Store>::of(store));
      outputs.write(Order<Output>::of({box_of<S>(store.target, store), false, false}));
    } else {
      const bool queries = opcode == Opcode::kQuery;
      const uint64_t target = queries ? Query::decode(instruction).target : fence.target;
      map_boxes.write(Order<Box>::fence_with({}));
      operands.write(Order<Store>::fence_with({}));
      outputs.write(Order<Output>::fence_with({row(target, 0), fence.log && !queries, queries}));
    }
    next_cycle(2);  // the queues' handshake
  }
  for (int port = 0; port < S::kWeightPorts; ++port) {
    HLS_PRAGMA(unroll)
    weight_boxes[port].write(Order<Box>::end());
  }
  blocks.write(Order<Blocks>::end());
  map_boxes.write(Order<Box>::end());
  loads.write(Order<Load>::end());
  computes.write(Order<Compute>::end(ledger.loaded));
  operands.write(Order<Store>::end());
  drains.write(Order<Store>::end(ledger.opened));
  outputs.write(Order<Output>::end());
  status = uint32_t(refused ? Status::kBadInstruction : Status::kOk);
}

}  // namespace cnna
