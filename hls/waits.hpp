// The `after` of LOADs and residuals. Each reader of maps follows the STOREs to each memory.
#pragma once

#include "shape.hpp"

namespace cnna {

// In program order: a STORE to one memory, or a read from it.
struct Access {
  bool stores;
  uint8_t after;
};

enum MapMemory { kDram, kScratchpad, kMapMemories };

// For the follower of that memory. A read from DRAM that need not wait goes without its leave.
inline void announce(Queue<Access> (&accesses)[kMapMemories], bool on_chip, const Access& access) {
  HLS_PRAGMA(inline)
  if (on_chip) {
    accesses[kScratchpad].write(Order<Access>::of(access));
  } else if (access.stores || access.after != 0) {
    accesses[kDram].write(Order<Access>::of(access));
  }
}

// The STOREs that are not yet known to be complete. No wait reaches past kFurthestWait of them, so
// older ones are heard of in any case, and the stream that tells of them never fills.
class OpenStores {
 public:
  void await(const Access& access, Stream<bool>& complete) {
    HLS_PRAGMA(inline)
    count_ += access.stores;
    await_all_but(access.after == 0 ? kFurthestWait : access.after - 1, complete);
  }

  void await_all_but(int latest, Stream<bool>& complete) {
    HLS_PRAGMA(inline)
    for (; count_ > latest; --count_) complete.read();
  }

 private:
  uint8_t count_ = 0;
};

// Says when each read that waits may go.
inline void follow_dram(Queue<Access>& accesses, Stream<bool>& complete, Stream<bool>& goes) {
  OpenStores open;
  for (Order<Access> order = accesses.read(); !order.ends; order = accesses.read()) {
    open.await(order.work, complete);
    if (!order.work.stores) goes.write(true);
  }
  open.await_all_but(0, complete);
}

// Passes each read's box on when its wait is over. So that wait holds up no read from DRAM.
inline void follow_scratchpad(Queue<Access>& accesses, Stream<bool>& complete, Stream<Box>& asked,
                              Queue<Box>& ready) {
  OpenStores open;
  for (Order<Access> order = accesses.read(); !order.ends; order = accesses.read()) {
    open.await(order.work, complete);
    if (!order.work.stores) ready.write(Order<Box>::of(asked.read()));
  }
  ready.write(Order<Box>::end());
  open.await_all_but(0, complete);
}

}  // namespace cnna
