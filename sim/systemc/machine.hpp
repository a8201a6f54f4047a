// The core of hls/ on the DRAM model: the life of a run.
#pragma once

#include "platform.hpp"
// The platform comes first.
#include "core.hpp"
#include "scratchpad.hpp"

namespace cnna {

class Machine {
 public:
  Machine(double bytes_per_cycle, Cycle latency, unsigned burst_beats)
      : dram(memory,
             {program_.pins(), weights_.pins(), weights2_.pins(), maps_.pins(), operands_.pins()},
             results_.pins(), bytes_per_cycle, latency, burst_beats),
        kernel_(borrow_kernel()) {}

  ~Machine() {
    if (running) kernel_->direct([&] { kernel_->cancel(); });
    const std::lock_guard<std::mutex> lock(cnna_systemc_lock);
    spare_kernels().push_back(kernel_);
  }

  void start(uint64_t program, uint32_t length) {
    running = true;
    status = Status::kOk;
    deadlock.clear();
    tally_ = {cycle, cycle, {}};
    finished_ = false;
    for (Master* master : masters_) master->reset();
    launch_ = [this, program, length] {
      core<S>(program, length, verdict_, &program_, &weights_, &weights2_, &maps_, &operands_,
              &results_);
      finished_ = true;
      end_ = now;
    };
  }

  // The run ends as soon as the open bursts have.
  void halt(Status why) {
    if (!running || status != Status::kOk) return;
    status = why;
    for (Master* master : masters_) master->halt();
  }

  // Runs for this many cycles, or to the end of the run.
  void advance(Cycle cycles) {
    kernel_->direct([&] {
      const Cycle horizon = cycle + std::min(cycles, kNever / 2);
      Tally::active = &tally_;
      kernel_->run_until(horizon);
      now = cycle;
      if (launch_) kernel_->fork("core", std::exchange(launch_, nullptr));
      kernel_->pass(0);
      kernel_->ring(cycle);
      while (running && cycle < horizon) {
        const Cycle before = cycle;
        if (quiet()) skip_to_request(horizon);
        if (running) move_beats(horizon);
        kernel_->pass(cycle - before);
        kernel_->ring(cycle);
      }
    });
    run_cycles = cycle - tally_.start;
  }

  Memory memory;
  Cycle cycle = 0, run_cycles = 0;
  bool running = false;
  Status status = Status::kOk;
  std::string deadlock;  // of the last run

 private:
  using S = Configured;

  // A kernel cannot be deleted, so it serves the next machine.
  static std::vector<Kernel*>& spare_kernels() {
    static auto* spare = new std::vector<Kernel*>;
    return *spare;
  }

  static Kernel* borrow_kernel() {
    const std::lock_guard<std::mutex> lock(cnna_systemc_lock);
    if (spare_kernels().empty()) return new Kernel;
    Kernel* kernel = spare_kernels().back();
    spare_kernels().pop_back();
    return kernel;
  }

  bool quiet() const {
    return std::all_of(masters_.begin(), masters_.end(), [](Master* m) { return m->quiet(); });
  }

  // No burst is open and no thread can go on. Unless one has asked for a burst or waits for the
  // clock, that is the end.
  void skip_to_request(Cycle horizon) {
    Cycle next = kernel_->alarm();
    for (Master* master : masters_) next = std::min(next, master->next_request());
    if (status == Status::kOk && (next != kNever || kernel_->any_parked())) {
      cycle = std::clamp(next - 1, cycle, horizon);
      return;
    }
    running = false;
    if (status == Status::kOk && finished_) {
      cycle = std::max(cycle, end_);
      status = Status(verdict_);
      return;
    }
    if (status == Status::kOk) {
      status = Status::kAborted;
      deadlock = "a deadlock ended the run with status ABORTED: " + kernel_->blocked();
    }
    kernel_->cancel();
  }

  // Clocks the DRAM until something happens that a thread could be waiting for.
  void move_beats(Cycle horizon) {
    for (bool news = false; !news && cycle < horizon;) {
      ++cycle;
      for (ReadMaster* reader : readers_) reader->offer(cycle);
      results_.offer(cycle);
      dram.cycle();
      for (ReadMaster* reader : readers_) news |= reader->observe(cycle);
      news |= results_.observe(cycle);
      news |= cycle >= kernel_->alarm();
    }
    for (ReadMaster* reader : readers_) {
      if (reader->failed) halt(Status::kReadError);
    }
    if (results_.failed) halt(Status::kWriteError);
  }

  // Without fences, reads follow their instructions so closely that each must be seen as it comes.
  ReadMaster program_{S::kProgramBits / 8, S::kProgramBurstBeats,
                      S::kFusion ? S::kInstructionBeats : S::kProgramBurstBeats};
  ReadMaster weights_{S::kWeightBits / 8, S::kBurstBeats};
  ReadMaster weights2_{S::kWeightBits / 8, S::kBurstBeats};
  ReadMaster maps_{S::kMapBits / 8, S::kBurstBeats}, operands_{S::kMapBits / 8, S::kBurstBeats};
  WriteMaster results_{S::kMapBits / 8, S::kBurstBeats};
  const std::array<ReadMaster*, 5> readers_{&program_, &weights_, &weights2_, &maps_, &operands_};
  const std::array<Master*, 6> masters_{&program_, &weights_,  &weights2_,
                                        &maps_,    &operands_, &results_};

 public:
  Dram dram;  // after the masters, whose pins it holds

 private:
  Kernel* kernel_;
  std::function<void()> launch_;
  Tally tally_{};
  uint32_t verdict_ = 0;
  bool finished_ = false;
  Cycle end_ = 0;
};

}  // namespace cnna
