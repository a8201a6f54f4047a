// The core's processes as SystemC threads, each with a clock of its own.
//
// A thread runs ahead of the kernel's time until a channel stops it. That costs no accuracy,
// because all that passes through a channel bears the cycle at which it did, and the units only
// ever block: none asks whether a channel is ready. The DRAM, where their order matters, follows
// the kernel's time and moves only when every thread has gone as far as it can.
#pragma once

#define SC_INCLUDE_DYNAMIC_PROCESSES
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <systemc>
#include <utility>

// SystemC has one current kernel for the whole process. Visible, so that the libraries of all
// configurations share the lock.
__attribute__((visibility("default"))) inline std::mutex cnna_systemc_lock;

namespace cnna {

using Cycle = uint64_t;
constexpr Cycle kNever = ~Cycle{0};

inline Cycle now;  // the running thread's clock

struct Process {
  std::function<void()> body;  // empty while the thread is free
  const char* call = "";
  Process* parent = nullptr;
  unsigned children = 0;
  Cycle start = 0, children_end = 0;
  const char *verb = nullptr, *channel = nullptr;  // what it is blocked on
  bool parked = false;
  sc_core::sc_event wake;
};

class Kernel {
 public:
  static inline Kernel* active;

  // Runs `job` in the thread that keeps the kernel's time, and the processes whenever it waits.
  void direct(std::function<void()> job) {
    const std::lock_guard<std::mutex> lock(cnna_systemc_lock);
    const bool fresh = !context_;
    if (fresh) context_ = new sc_core::sc_simcontext;
    sc_core::sc_curr_simcontext = sc_core::sc_default_global_context = context_;
    active = this;
    if (fresh) add_thread(&Kernel::keep_time);
    director().body = std::move(job);
    director().wake.notify(sc_core::SC_ZERO_TIME);
    sc_core::sc_start();
  }

  // For the director.

  // Returns when no process can go on. One tick of SystemC's time is one cycle.
  void pass(Cycle cycles) {
    sc_core::wait(sc_core::sc_time::from_value(cycles));
    running_ = &director();
  }

  // Processes pause once they are past this cycle, so even an endless program hands control back.
  void run_until(Cycle horizon) {
    horizon_ = horizon;
    for (Process& process : processes_) {
      if (process.parked) process.wake.notify();
    }
  }

  // The cycle that a process in `await_others` has reached.
  Cycle alarm() const { return waiter_ ? alarm_ : kNever; }

  void ring(Cycle cycle) {
    while (alarm() <= cycle) {
      wake(waiter_);
      pass(0);
    }
  }

  bool any_parked() const {
    return std::any_of(processes_.begin(), processes_.end(), [](auto& p) { return p.parked; });
  }

  std::string blocked() const {
    std::string list;
    for (const Process& process : processes_) {
      if (!process.channel) continue;
      list.append(list.empty() ? "" : "; ").append(process.call, std::strcspn(process.call, "<("));
      list.append(" waits to ").append(process.verb).append(" `").append(process.channel) += '`';
    }
    return list;
  }

  // Unwinds every process.
  void cancel() {
    cancelled_ = true;
    for (Process& process : processes_) {
      if (process.channel || process.parked) process.wake.notify();
    }
    pass(0);
    cancelled_ = false;
  }

  // For the processes. The dataflow region takes a cycle to start and one to end.

  void fork(const char* call, std::function<void()> body) {
    const auto free = std::find_if(processes_.begin(), processes_.end(),
                                   [](const Process& process) { return !process.body; });
    Process& child = free != processes_.end() ? *free : add_thread(&Kernel::serve);
    child.body = std::move(body);
    child.call = call;
    child.parent = running_;
    child.start = now + 1;
    if (running_->children++ == 0) running_->children_end = 0;
    child.wake.notify();
  }

  void join() {
    Process& self = *running_;
    while (self.children) suspend(self);
    if (cancelled_) throw Cancelled();
    now = std::max(now, self.children_end) + 1;
  }

  // Sleeps until `wake(sleeper)`.
  __attribute__((noinline)) void block(Process*& sleeper, const char* verb, const char* channel) {
    Process& self = *running_;
    sleeper = &self;
    self.verb = verb;
    self.channel = channel;
    suspend(self);
    self.channel = nullptr;
    sleeper = nullptr;
    self.parked = true;
    while (now > horizon_ && !cancelled_) suspend(self);
    self.parked = false;
    if (cancelled_) throw Cancelled();
  }

  // Sleeps until the kernel's time has caught up with this process. One at a time may do so.
  void await_others() {
    alarm_ = now;
    block(waiter_, "hear from", "the clock");
  }

  static void wake(Process*& sleeper) {
    if (sleeper) std::exchange(sleeper, nullptr)->wake.notify();
  }

 private:
  struct Cancelled {};
  static constexpr int kStackBytes = 1 << 20;

  Process& director() { return processes_.front(); }

  Process& add_thread(void (Kernel::*loop)(Process&)) {
    Process& process = processes_.emplace_back();
    sc_core::sc_spawn_options options;
    options.set_stack_size(kStackBytes);
    sc_core::sc_spawn([this, loop, &process] { (this->*loop)(process); }, nullptr, &options);
    return process;
  }

  void suspend(Process& self) {
    const Cycle clock = now;
    sc_core::wait(self.wake);
    running_ = &self;
    now = clock;
  }

  void keep_time(Process& self) {
    for (;;) {
      suspend(self);
      self.body();
    }
  }

  // Threads are reused: making one takes longer than a small run does.
  void serve(Process& self) {
    for (;;) {
      while (!self.body) sc_core::wait(self.wake);
      running_ = &self;
      now = self.start;
      try {
        self.body();
      } catch (const Cancelled&) {
      }
      self.body = nullptr;
      Process& parent = *self.parent;
      parent.children_end = std::max(parent.children_end, now);
      if (--parent.children == 0 && &parent != &director()) parent.wake.notify();
    }
  }

  sc_core::sc_simcontext* context_ = nullptr;  // SystemC cannot take one down again
  std::deque<Process> processes_;
  Process *running_ = nullptr, *waiter_ = nullptr;
  Cycle horizon_ = 0, alarm_ = 0;
  bool cancelled_ = false;
};

}  // namespace cnna
