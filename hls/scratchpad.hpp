// The scratchpad under Vitis HLS. A shared array would need a port for each of its three clients,
// so it belongs to one process, whose loop never blocks and looks at each client in every cycle.
#pragma once

#include "rings.hpp"

namespace cnna {

// One queue of boxes, and the word that is next in it.
template <class S>
struct Client {
  Rings<S> rings;
  bool busy = false, ended = false;

  void poll(Queue<Box>& boxes) {
    HLS_PRAGMA(inline)
    if (busy || boxes.empty()) return;
    const Order<Box> order = boxes.read();
    rings = Rings<S>(order.work);
    ended = order.ends;
    busy = !order.ends;
  }
};

template <class S>
void run_scratchpad(Queue<Box>& kept_boxes, Stream<typename S::MapBeat>& kept,
                    Stream<bool>& tells_loads, Stream<bool>& tells_operands,
                    Stream<bool>& tells_writer, Queue<Box>& residual_boxes,
                    Stream<typename S::Word>& residuals, Queue<Box>& copy_boxes,
                    Stream<typename S::Word>& copies) {
  Wide<typename S::Word> words[S::kScratchpadWords];
  Client<S> store, residual, load;
  Nest<1> parts{{S::kWordBeats - 1}};
  typename S::Word word = {};
  HLS_PRAGMA(array_partition variable=word.lane complete)

  while (!store.ended || !residual.ended || !load.ended) {
    HLS_PRAGMA(pipeline II=1)
    HLS_PRAGMA(dependence variable=words inter false)  // the program's waits keep the order
    if (store.busy && !kept.empty()) {
      gather<S>(kept.read(), parts.at[0], word);
      if (parts.step() == 1) {
        words[store.rings.index()] = pack(word);
        store.busy = store.rings.step();
      }
      if (!store.busy) {
        tells_loads.write(true);
        tells_operands.write(true);
        tells_writer.write(true);
      }
    }
    const bool for_residual = residual.busy && !residuals.full();
    if (for_residual || (load.busy && !copies.full())) {
      const unsigned index = for_residual ? residual.rings.index() : load.rings.index();
      const auto found = unpack<typename S::Word>(words[index]);
      if (for_residual) {
        residuals.write(found);
        residual.busy = residual.rings.step();
      } else {
        copies.write(found);
        load.busy = load.rings.step();
      }
    }
    store.poll(kept_boxes);
    residual.poll(residual_boxes);
    load.poll(copy_boxes);
  }
}

}  // namespace cnna
