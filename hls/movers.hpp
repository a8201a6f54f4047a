// Boxes in DRAM to and from streams of beats. The platform cuts each row into bursts.
#pragma once

#include "shape.hpp"

namespace cnna {

inline Box row(uint64_t address, uint64_t beats) { return {address, beats, 0, 0, 0, 0}; }

// The box of a LOAD or a STORE.
template <class S, class Transfer>
Box box_of(uint64_t address, const Transfer& transfer) {
  const uint64_t beats = (transfer.columns_m1 + 1u) * uint64_t{S::kWordBeats};
  return {address, beats, transfer.rows_m1, transfer.planes_m1, transfer.row_stride,
          transfer.plane_stride};
}

// Which beat of the address space holds this byte.
template <int BeatBits>
uint64_t beat_at(uint64_t address) {
  return address % (uint64_t{1} << kAddressBits) / (BeatBits / 8);
}

// Walks through a box. It takes no callback: a closure would hold a pointer to the port's pointer,
// which Vitis HLS refuses.
class Rows {
 public:
  explicit Rows(const Box& box) : box_(box), plane_(box.address) { HLS_PRAGMA(inline) }

  uint64_t address() const { return box_.address; }

  // Moves on, unless this row was the last.
  bool step() {
    HLS_PRAGMA(inline)
    if (row_ != box_.rows_m1) {
      ++row_;
      box_.address += box_.row_stride;
      return true;
    }
    row_ = 0;
    box_.address = plane_ += box_.plane_stride;
    return box_.planes_m1-- != 0;
  }

 private:
  Box box_;
  uint64_t plane_;
  uint16_t row_ = 0;
};

template <int BeatBits, class Beat>
void read_box(ReadPort<Beat> port, const Box& box, Stream<Beat>& beats) {
  HLS_PRAGMA(inline)
  next_cycle();
  Rows rows(box);
  do {
    next_cycle();
    read_row(port, beat_at<BeatBits>(rows.address()), box.beats, beats);
  } while (rows.step());
}

template <int BeatBits, class Beat>
void write_box(WritePort<Beat> port, const Box& box, Stream<Beat>& beats) {
  HLS_PRAGMA(inline)
  next_cycle();
  Rows rows(box);
  do {
    next_cycle();
    write_row(port, beat_at<BeatBits>(rows.address()), box.beats, beats);
  } while (rows.step());
}

template <class S>
void read_weights(ReadPort<typename S::WeightBeat> port, Queue<Box>& boxes,
                  Stream<typename S::WeightBeat>& beats) {
  for (Order<Box> order = boxes.read(); !order.ends; order = boxes.read()) {
    read_box<S::kWeightBits>(port, order.work, beats);
  }
}

// Goes past a fence only when the writer has, and past a wait when told. A box in the scratchpad is
// passed on, and waits elsewhere.
template <class S>
void read_maps(ReadPort<typename S::MapBeat> port, Queue<Read>& reads, Stream<bool>& passed,
               Stream<bool>& goes, Stream<typename S::MapBeat>& beats, Stream<Box>& on_chip) {
  for (Order<Read> order = reads.read(); !order.ends; order = reads.read()) {
    if (order.fence) {
      passed.read();
    } else if (S::kFusion && order.work.on_chip) {
      on_chip.write(order.work.box);
    } else {
      if (S::kFusion && order.work.waits) goes.read();
      read_box<S::kMapBits>(port, order.work.box, beats);
    }
  }
}

// Takes the next beat off a record of 32-bit fields.
template <class S, int Bytes>
typename S::MapBeat shift_out(Packed<Bytes>& record) {
  HLS_PRAGMA(inline)
  typename S::MapBeat beat;
  for (auto& value : beat.lane) {
    value = wrap<S::kWordBits>(record.word[0]);
    record.template shift_in<S::kWordBits>(0);
  }
  return beat;
}

template <class S, int Bytes>
void write_record(WritePort<typename S::MapBeat> port, uint64_t address, Packed<Bytes> record) {
  typename S::MapBeat beats[Bytes * 8 / S::kMapBits];
  for (auto& beat : beats) {
    HLS_PRAGMA(pipeline II=1)
    beat = shift_out<S>(record);
    next_cycle();
  }
  write_array(port, beat_at<S::kMapBits>(address), beats);
}

// A fence has passed once every earlier STORE is complete. Both readers of maps are told of that,
// and of each STORE to DRAM that is complete.
template <class S>
void write_results(WritePort<typename S::MapBeat> port, Queue<Output>& outputs,
                   Stream<typename S::MapBeat>& beats, Stream<bool>& kept, Stream<bool>& loads_pass,
                   Stream<bool>& operands_pass, Stream<bool>& tells_loads,
                   Stream<bool>& tells_operands) {
  for (Order<Output> order = outputs.read(); !order.ends; order = outputs.read()) {
    const Box& box = order.work.box;
    const Output::Kind kind = order.work.kind;
    if (order.fence) {
      await_writes(port);
      next_cycle();
      if (kind == Output::kIdentity) write_record<S>(port, box.address, S::identity().encode());
      if (kind == Output::kCounters) write_record<S>(port, box.address, counters().encode());
      loads_pass.write(true);
      operands_pass.write(true);
    } else if (S::kFusion && kind == Output::kOnChip) {
      kept.read();
    } else {
      write_box<S::kMapBits>(port, box, beats);
      if (S::kFusion && kind == Output::kResults) {
        tell_when_written(port, tells_loads, tells_operands);
      }
      // With no fences, it is this queue that keeps the other units from running far ahead.
      if (S::kFusion) await_acceptance(port);
    }
  }
  await_writes(port);
}

}  // namespace cnna
