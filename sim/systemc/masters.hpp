// The AXI masters: they stand for the adapters that Vitis HLS generates, and behave as those of
// rtl/ do. Each has a side that a unit's thread calls, and a side that drives the DRAM's pins.
#pragma once

#include "../dram.hpp"
#include "channels.hpp"

namespace cnna {

class Master {
 public:
  Master(unsigned beat_bytes, unsigned burst_beats)
      : beat_bytes_(beat_bytes), burst_beats_(burst_beats) {}

  bool quiet() const { return open_ == 0; }
  Cycle next_request() const { return next_request_; }

  // Before the DRAM's cycle.
  void offer(Cycle cycle) { valid_ = next_request_ <= cycle; }

  // Opens no more bursts in this run.
  void halt() {
    bursts_.resize(open_);
    halted_ = true;
    look_ahead();
  }

  virtual void reset() { halted_ = failed = false; }

  bool failed = false;  // a response was an error

 protected:
  struct Burst {
    Cycle requested;
    uint64_t first_beat;
    unsigned beats;
    Fifo* fifo;
    uint64_t first_item;
  };

  // A burst ends with its row or at a multiple of the longest burst, so none crosses 4 KiB.
  // One takes two cycles to size and offer.
  template <class Await>
  void request(uint64_t first_beat, uint64_t count, Fifo& fifo, Await await) {
    while (count) {
      const unsigned beats = std::min<uint64_t>(count, burst_beats_ - first_beat % burst_beats_);
      const uint64_t first_item = fifo.claim(beats);
      await(first_item, beats);
      now += 2;
      if (!halted_) bursts_.push_back({now, first_beat, beats, &fifo, first_item});
      look_ahead();
      first_beat += beats;
      count -= beats;
    }
  }

  AddressPins address_pins() { return {valid_, ready_, address_, length_}; }

  void note_acceptance() {
    if (!valid_ || !ready_) return;
    ++open_;
    look_ahead();
  }

  void close_oldest() {
    bursts_.pop_front();
    --open_;
  }

  const unsigned beat_bytes_, burst_beats_;
  const uint8_t always_ = 1;
  std::deque<Burst> bursts_;  // the first `open_` have been accepted
  unsigned open_ = 0, moved_ = 0;
  uint8_t data_[32] = {};
  bool halted_ = false;

 private:
  void look_ahead() {
    next_request_ = kNever;
    if (open_ == bursts_.size()) return;
    const Burst& burst = bursts_[open_];
    next_request_ = burst.requested;
    address_ = burst.first_beat * beat_bytes_;
    length_ = burst.beats - 1;
  }

  Cycle next_request_ = kNever;
  uint64_t address_ = 0;
  uint8_t valid_ = 0, ready_ = 0, length_ = 0;
};

class ReadMaster : public Master {
 public:
  // Threads get to see the beats at the end of a burst, or `step_beats` at a time. A request that
  // follows from a beat cannot go out before that, but each step takes the host some time.
  ReadMaster(unsigned beat_bytes, unsigned burst_beats, unsigned step_beats = ~0u)
      : Master(beat_bytes, burst_beats), step_beats_(step_beats) {}

  ReadPins pins() { return {address_pins(), rvalid_, rresp_, rlast_, always_, data_, beat_bytes_}; }

  // Returns once the last burst is requested. Each waits for room for the longest burst.
  void read(uint64_t first_beat, uint64_t count, Fifo& fifo) {
    request(first_beat, count, fifo,
            [&](uint64_t item, unsigned) { fifo.await_place(item + burst_beats_ - 1); });
  }

  // After the DRAM's cycle. True if threads now get to see more beats.
  bool observe(Cycle cycle) {
    note_acceptance();
    if (!rvalid_) return false;
    const Burst& burst = bursts_.front();
    const uint64_t item = burst.first_item + moved_++;
    std::memcpy(burst.fifo->at(item), data_, beat_bytes_);
    burst.fifo->stamp_written(item, cycle);
    failed |= rresp_ != 0;
    if (++unseen_ != step_beats_ && !rlast_) return false;
    if (!failed) burst.fifo->publish(unseen_);
    unseen_ = 0;
    if (!rlast_) return true;
    moved_ = 0;
    close_oldest();
    return true;
  }

 private:
  const unsigned step_beats_;
  unsigned unseen_ = 0;
  uint8_t rvalid_ = 0, rresp_ = 0, rlast_ = 0;
};

class WriteMaster : public Master {
 public:
  WriteMaster(unsigned beat_bytes, unsigned burst_beats)
      : Master(beat_bytes, burst_beats), records_("records", kRecordBeats, 0, beat_bytes) {}

  WritePins pins() {
    return {address_pins(), wvalid_, wlast_, always_, wready_, bvalid_, bresp_, data_, beat_bytes_};
  }

  // Returns once the last burst is requested. Each waits for all its data.
  void write(uint64_t first_beat, uint64_t count, Fifo& fifo) {
    request(first_beat, count, fifo,
            [&](uint64_t item, unsigned beats) { fifo.await_item(item + beats - 1); });
  }

  // For a record. The last one has gone, since each follows `await_responses`.
  void write(uint64_t first_beat, unsigned count, const void* beats) {
    const auto* bytes = static_cast<const uint8_t*>(beats);
    request(first_beat, count, records_, [&](uint64_t first_item, unsigned length) {
      for (unsigned k = 0; k < length; ++k, bytes += beat_bytes_) {
        std::memcpy(records_.at(first_item + k), bytes, beat_bytes_);
      }
    });
  }

  // An item appears in `listener` once all the bursts so far have their responses.
  void tell_when_written(Stream<bool>& listener) {
    const uint64_t item = listener.claim(1);
    listener.await_place(item);
    *static_cast<bool*>(listener.at(item)) = true;
    if (!halted_) news_.push_back({answered_ + bursts_.size(), &listener, item});
    tell(now);
  }

  void reset() override {
    Master::reset();
    news_.clear();
    accepted_ = 0;
  }

  // Until the DRAM has accepted every burst but the last, which a register holds.
  void await_acceptance() {
    while (bursts_.size() > open_ + 1) Kernel::active->block(offerer_, "hear from", "DRAM");
    now = std::max(now, std::exchange(accepted_, 0));
  }

  void await_responses() {
    while (!bursts_.empty()) Kernel::active->block(sleeper_, "hear from", "DRAM");
    now = std::max(now, last_response_ + 1);
  }

  void offer(Cycle cycle) {
    Master::offer(cycle);
    wvalid_ = sent_ < open_;
    if (!wvalid_) return;
    const Burst& burst = bursts_[sent_];
    std::memcpy(data_, burst.fifo->at(burst.first_item + moved_), beat_bytes_);
    wlast_ = moved_ + 1 == burst.beats;
  }

  // After the DRAM's cycle. True if a thread may now be able to go on.
  bool observe(Cycle cycle) {
    note_acceptance();
    const bool accepted = offerer_ && bursts_.size() <= open_ + 1;
    if (accepted) {
      accepted_ = cycle;
      Kernel::wake(offerer_);
    }
    if (wready_) {
      const Burst& burst = bursts_[sent_];
      burst.fifo->stamp_read(burst.first_item + moved_++, cycle);
      if (wlast_) {
        burst.fifo->retire(std::exchange(moved_, 0));
        ++sent_;
      }
    }
    if (bvalid_) {
      failed |= bresp_ != 0;
      last_response_ = cycle;
      close_oldest();
      --sent_;
      ++answered_;
      tell(cycle);
      if (bursts_.empty()) Kernel::wake(sleeper_);
    }
    return accepted || bvalid_ || (wready_ && wlast_);
  }

 private:
  static constexpr unsigned kRecordBeats = 16;  // 64 bytes on the narrowest port

  struct News {
    uint64_t bursts;  // that must have been answered
    Fifo* listener;
    uint64_t item;
  };

  void tell(Cycle cycle) {
    for (; !news_.empty() && news_.front().bursts <= answered_; news_.pop_front()) {
      news_.front().listener->stamp_written(news_.front().item, cycle);
      news_.front().listener->publish(1);
    }
  }

  Fifo records_;
  std::deque<News> news_;
  uint64_t answered_ = 0;
  unsigned sent_ = 0;  // open bursts whose data has all gone
  Cycle last_response_ = 0, accepted_ = 0;
  Process *sleeper_ = nullptr, *offerer_ = nullptr;
  uint8_t wvalid_ = 0, wlast_ = 0, wready_ = 0, bvalid_ = 0, bresp_ = 0;
};

}  // namespace cnna
