// The `after` of LOADs and residuals: which STOREs are complete, for one reader of maps.
#pragma once

#include "shape.hpp"

namespace cnna {

// In program order: a STORE to this memory, or with `after` a read that waits for one.
struct Access {
  bool on_chip;
  uint8_t after;

  static Order<Access> store(bool on_chip) { return Order<Access>::of({on_chip, 0}); }
};

// Hears of one memory's STOREs, until at most `most` are unheard of.
inline void hear(Stream<bool>& complete, uint8_t& unheard, uint8_t most) {
  for (; unheard > most; --unheard) complete.read();
}

// Says when each read that waits may go. No wait reaches past kFurthestWait STOREs, so older ones
// are heard of in any case, and the streams that tell of them never fill.
inline void follow_stores(Queue<Access>& accesses, Stream<bool>& in_dram, Stream<bool>& on_chip,
                          Stream<bool>& goes) {
  uint8_t unheard_in_dram = 0, unheard_on_chip = 0;
  for (Order<Access> order = accesses.read(); !order.ends; order = accesses.read()) {
    const bool stores = order.work.after == 0;
    const uint8_t most = stores ? kFurthestWait : order.work.after - 1;
    if (order.work.on_chip) {
      unheard_on_chip += stores;
      hear(on_chip, unheard_on_chip, most);
    } else {
      unheard_in_dram += stores;
      hear(in_dram, unheard_in_dram, most);
    }
    if (!stores) goes.write(true);
  }
  hear(in_dram, unheard_in_dram, 0);
  hear(on_chip, unheard_on_chip, 0);
}

}  // namespace cnna
