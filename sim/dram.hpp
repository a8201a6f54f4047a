// The DRAM behind the core's AXI4 ports, cycle by cycle.
//
// All ports and both directions share one bandwidth, beat by beat and in turn. A read's first beat
// comes no sooner than the latency after its address, and a write's response no sooner than the
// latency after its last beat. Each port has at most eight bursts open in each direction.
// A burst costs the whole lines that it touches, however few of their bytes it moves.
// Races show: a read sees memory as it is at its address, and a write lands only at its response.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "memory.hpp"

namespace cnna {

// Verilator keeps a port of up to eight bits in a uint8_t, and one of 33 to 64 in a uint64_t.
struct AddressPins {
  const uint8_t& valid;
  uint8_t& ready;
  const uint64_t& address;
  const uint8_t& length;
};

struct ReadPins {
  AddressPins ar;
  uint8_t &rvalid, &rresp, &rlast;
  const uint8_t& rready;
  void* rdata;
  unsigned beat_bytes;
};

struct WritePins {
  AddressPins aw;
  const uint8_t &wvalid, &wlast, &bready;
  uint8_t &wready, &bvalid, &bresp;
  const void* wdata;
  unsigned beat_bytes;
};

class Dram {
 public:
  Dram(const Memory& memory, const std::vector<ReadPins>& reads, const WritePins& write,
       double bytes_per_cycle, uint64_t latency, unsigned burst_beats)
      : memory_(memory),
        write_(write),
        bytes_per_cycle_(bytes_per_cycle),
        latency_(latency),
        burst_beats_(burst_beats) {
    unsigned widest = write.beat_bytes;
    for (const ReadPins& pins : reads) {
      readers_.push_back({pins, {}});
      widest = std::max(widest, pins.beat_bytes);
    }
    // Idle time cannot be saved up, beyond the fraction of one beat.
    most_credit_ = bytes_per_cycle + widest;
  }

  // Drives the inputs for the coming clock edge, and carries out its handshakes. The core's
  // outputs are registers, so they are already known.
  void cycle() {
    ++now_;
    for (Reader& reader : readers_) {
      reader.pins.rvalid = 0;
      if (!reader.pins.rready) violation("RREADY is low");
      if (Burst* burst = accept(reader.pins.ar, reader.open, reader.pins.beat_bytes)) {
        if (burst->bytes) std::memcpy(burst->data.data(), burst->bytes, burst->size);
      }
    }
    write_.wready = 0;
    share_bandwidth();
    accept(write_.aw, writes_, write_.beat_bytes);
    respond();
  }

  // Calls `visit(place, bytes)` for all that its further behaviour depends on, but for the memory.
  template <class Visit>
  void each_state(Visit visit) {
    const auto each = [&](auto&... members) { (visit(&members, sizeof members), ...); };
    for (Reader& reader : readers_) {
      const ReadPins& pins = reader.pins;
      each(reader.open, pins.ar.ready, pins.rvalid, pins.rresp, pins.rlast);
      visit(pins.rdata, pins.beat_bytes);
    }
    each(write_.aw.ready, write_.wready, write_.bvalid, write_.bresp);
    each(writes_, filled_, credit_, now_, turn_);
  }

  uint64_t bytes_read = 0, bytes_written = 0;
  std::string first_violation;

 private:
  static constexpr unsigned kMostOpen = 8, kPage = 4096, kLine = 64;
  static constexpr uint8_t kOkay = 0, kDecodeError = 3;

  struct Burst {
    uint8_t* bytes;  // null where nothing is mapped
    uint64_t address, due;
    unsigned size, moved, unused;  // `unused` is the rest of its lines
    std::array<uint8_t, kPage> data;
  };

  struct OpenBursts {
    std::array<Burst, kMostOpen> ring;
    unsigned oldest = 0, count = 0;
    Burst& operator[](unsigned age) { return ring[(oldest + age) % kMostOpen]; }
    void close() { ++oldest, --count; }
  };

  struct Reader {
    ReadPins pins;
    OpenBursts open;
  };

  void violation(const char* what) {
    if (first_violation.empty()) first_violation = what;
  }

  Burst* accept(const AddressPins& pins, OpenBursts& open, unsigned beat_bytes) {
    pins.ready = open.count < kMostOpen;
    if (!pins.valid || !pins.ready) return nullptr;
    const unsigned beats = pins.length + 1u, size = std::min(beats * beat_bytes, kPage);
    if (beats > burst_beats_) violation("a burst is longer than the port allows");
    if (pins.address % beat_bytes) violation("a burst is not aligned");
    if (pins.address % kPage + beats * beat_bytes > kPage) violation("a burst crosses 4 KiB");
    Burst& burst = open[open.count++];
    burst.bytes = memory_.find(pins.address, size);
    burst.address = pins.address;
    burst.due = now_ + std::max<uint64_t>(latency_, 1);
    burst.size = size;
    burst.moved = 0;
    burst.unused = pins.address % kLine + -(pins.address + size) % kLine;
    return &burst;
  }

  void share_bandwidth() {
    credit_ = std::min(credit_ + bytes_per_cycle_, most_credit_);
    const size_t channels = readers_.size() + 1;
    for (size_t asked = 0; asked < channels; ++asked) {
      Reader* reader = turn_ < readers_.size() ? &readers_[turn_] : nullptr;
      const bool wants = reader ? reader->open.count && reader->open[0].due <= now_
                                : write_.wvalid && filled_ < writes_.count;
      if (wants) {
        const unsigned bytes = reader ? reader->pins.beat_bytes : write_.beat_bytes;
        if (credit_ < bytes) return;  // it keeps its turn
        Burst& burst = reader ? reader->open[0] : writes_[filled_];
        credit_ -= bytes + std::exchange(burst.unused, 0);  // a debt, which holds up every port
        reader ? send_beat(*reader) : take_beat();
      }
      if (++turn_ == channels) turn_ = 0;
    }
  }

  void send_beat(Reader& reader) {
    Burst& burst = reader.open[0];
    const ReadPins& pins = reader.pins;
    std::memcpy(pins.rdata, burst.data.data() + burst.moved, pins.beat_bytes);
    burst.moved += pins.beat_bytes;
    bytes_read += pins.beat_bytes;
    pins.rvalid = 1;
    pins.rresp = burst.bytes ? kOkay : kDecodeError;
    pins.rlast = burst.moved == burst.size;
    if (pins.rlast) reader.open.close();
  }

  void take_beat() {
    Burst& burst = writes_[filled_];
    std::memcpy(burst.data.data() + burst.moved, write_.wdata, write_.beat_bytes);
    burst.moved += write_.beat_bytes;
    bytes_written += write_.beat_bytes;
    write_.wready = 1;
    const bool last = burst.moved == burst.size;
    if (last != bool(write_.wlast)) violation("WLAST is not on a burst's last beat alone");
    if (last) {
      burst.due = now_ + std::max<uint64_t>(latency_, 1);
      ++filled_;
    }
  }

  void respond() {
    write_.bvalid = filled_ && writes_[0].due <= now_;
    if (!write_.bvalid) return;
    if (!write_.bready) violation("BREADY is low");
    const Burst& burst = writes_[0];
    uint8_t* bytes = memory_.find(burst.address, burst.size);
    if (bytes) std::memcpy(bytes, burst.data.data(), burst.size);
    write_.bresp = bytes ? kOkay : kDecodeError;
    writes_.close();
    --filled_;
  }

  const Memory& memory_;
  std::vector<Reader> readers_;
  WritePins write_;
  OpenBursts writes_;
  unsigned filled_ = 0;  // open writes that have all their data
  double bytes_per_cycle_, most_credit_, credit_ = 0;
  uint64_t latency_, now_ = 0;
  unsigned burst_beats_;
  size_t turn_ = 0;
};

}  // namespace cnna
