// The scratchpad in the timed model: what hls/scratchpad.hpp does in one loop, as three threads that
// only block. A word is read when its thread gets to it, so a read that lacks its wait can be stale.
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
    for (Order<Box> order = boxes.read(); !order.ends; order = boxes.read()) {
      Rings<S> rings(order.work);
      do {
        for (int part = 0; part < S::kWordBeats; ++part, next_cycle()) {
          gather<S>(beats.read(), part, words_[rings.index()]);
        }
      } while (rings.step());
      for (Stream<bool>* listener : listeners) listener->write(true);
    }
  }

  void read_residuals(Queue<Box>& boxes, Stream<Word>& residuals) {
    for (Order<Box> order = boxes.read(); !order.ends; order = boxes.read()) {
      Rings<S> rings(order.work);
      do {
        residuals.write(words_[rings.index()]);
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
        const Word word = words_[rings.index()];
        more = rings.step();
        if (!more) yield_to_residuals(start);
        copies.write(word);
      }
    }
  }

 private:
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

  std::vector<Word> words_ = std::vector(S::kScratchpadWords, Word::all(wrap<S::kWordBits>(0xA5A5)));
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
