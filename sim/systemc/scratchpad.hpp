// The scratchpad in the timed model: what hls/scratchpad.hpp does in one loop, as three threads
// that only block.
#pragma once

#include "platform.hpp"
// The platform comes first.
#include "rings.hpp"

namespace cnna {

template <class S>
class Scratchpad {
 public:
  using Word = typename S::Word;

  void store(Queue<Box>& boxes, Stream<typename S::MapBeat>& beats,
             std::initializer_list<Stream<bool>*> listeners) {
    Word word = {};
    for (Order<Box> order = boxes.read(); !order.ends; order = boxes.read()) {
      Rings<S> rings(order.work);
      do {
        Cell& cell = cells_[rings.index()];
        cell.old = cell.word;
        for (int part = 0; part < S::kWordBeats; ++part, next_cycle()) {
          gather<S>(beats.read(), part, word);
        }
        cell.word = word;
        cell.written = now;
      } while (rings.step());
      for (Stream<bool>* listener : listeners) listener->write(true);
    }
  }

  void read_residuals(Queue<Box>& boxes, Stream<Word>& residuals) {
    for (Order<Box> order = boxes.read(); !order.ends; order = boxes.read()) {
      Rings<S> rings(order.work);
      do {
        void* place = residuals.begin_write();
        *static_cast<Word*>(place) = cells_[rings.index()].read();
        residuals.end_write();
        taken_.push_back(now);
        next_cycle();
      } while (rings.step());
    }
  }

  // A slot is of no use before its last word, so that word bears all the cycles that were lost.
  void copy(Queue<Box>& boxes, Stream<Word>& copies) {
    for (Order<Box> order = boxes.read(); !order.ends; order = boxes.read()) {
      const Cycle start = now;
      Rings<S> rings(order.work);
      for (bool more = true; more; next_cycle()) {
        const Word word = cells_[rings.index()].read();
        more = rings.step();
        if (!more) yield_to_residuals(start);
        copies.write(word);
      }
    }
  }

 private:
  // The thread that writes may be ahead of one that reads, which must still find the old word.
  struct Cell {
    Word word = Word::all(wrap<S::kWordBits>(0xA5A5)), old = word;
    Cycle written = 0;

    const Word& read() const { return now < written ? old : word; }
  };

  // A cycle later for each read of a residual since `start`. Those are known only once the other
  // threads have come as far.
  void yield_to_residuals(Cycle start) {
    for (Cycle known = 0; known != now;) {
      known = now;
      Kernel::active->await_others();
      for (; !taken_.empty() && taken_.front() <= now; taken_.pop_front()) {
        if (taken_.front() >= start) next_cycle();
      }
    }
  }

  std::vector<Cell> cells_ = std::vector<Cell>(S::kScratchpadWords);
  std::deque<Cycle> taken_;  // the cycles in which a residual had the read port
};

template <class S>
void run_scratchpad(Queue<Box>& kept_boxes, Stream<typename S::MapBeat>& kept,
                    Stream<bool>& tells_loads, Stream<bool>& tells_operands,
                    Stream<bool>& tells_writer, Queue<Box>& residual_boxes,
                    Stream<typename S::Word>& residuals, Queue<Box>& copy_boxes,
                    Stream<typename S::Word>& copies) {
  Scratchpad<S> scratchpad;
  CNNA_PROCESS(scratchpad.store(kept_boxes, kept, {&tells_loads, &tells_operands, &tells_writer}));
  CNNA_PROCESS(scratchpad.read_residuals(residual_boxes, residuals));
  CNNA_PROCESS(scratchpad.copy(copy_boxes, copies));
  CNNA_JOIN();
}

}  // namespace cnna
