#include "thread_pool.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <new>
#include <thread>
#include <utility>

#ifndef _WIN32
#include <pthread.h>
#endif
#ifdef __linux__
#include <sched.h>
#endif
#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace tensorpad {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

using namespace tuning;
using Microseconds = std::chrono::microseconds;

constexpr int kDefaultMaxThreads = 16;  // more than it takes to fill the memory bus

int count_usable_cpus() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max<int>(std::thread::hardware_concurrency(), 1);
}

std::atomic<int> chosen_limit{0}, default_limit{kDefaultMaxThreads};
std::atomic<int> usable_cpus{count_usable_cpus()};

void relax() {
#if defined(_MSC_VER) && defined(_M_X64)
  _mm_pause();
#elif defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__) && defined(__GNUC__)
  asm volatile("yield");
#endif
}

// Spins for a short while, and returns whether `ready()` became true. If `polite`, the thread
// offers its core to other threads between checks.
template <class Ready>
bool spin_until(Ready ready, bool polite) {
  for (const auto start = Clock::now(); Clock::now() - start < Microseconds(kSpinMicroseconds);) {
    for (int i = 0; i < 128; ++i) {
      if (ready()) return true;
      relax();
    }
    if (polite) std::this_thread::yield();
  }
  return false;
}

class Pool {
 public:
  // Runs the tasks. Returns false, having run none, if another caller is using the pool.
  bool try_run(const Tasks& tasks, int threads, Index bytes) {
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    const auto start = Clock::now();
    // Jobs that follow each other closely form a burst. Waking the helpers once serves them all.
    burst_bytes_ =
        start - last_end_ < Microseconds(kSpinMicroseconds) ? burst_bytes_ + bytes : bytes;
    const Index break_even = wake_time_ / 1us * kWorthWakingBytesPerMicrosecond;
    const bool worth_waking = burst_bytes_ >= std::max(kWorthWakingBytes, break_even);
    const bool awake = helpers_ - sleepers_ >= threads - 1;
    const bool shared = start >= alone_until_ && (awake || worth_waking);
    if (shared) {
      run_shared(tasks, threads, awake, start);
    } else {
      for (Index task = 0; task < tasks.count; ++task) tasks.run(tasks.context, task);
    }
    last_end_ = Clock::now();
    taken_.store(false, std::memory_order_release);
    return true;
  }

 private:
  // The bits of `state_`, from the lowest: the number of helpers at work, whether more may join,
  // whether the caller sleeps until they finish, and the job's number.
  static constexpr std::uint64_t kWorking = 0xff, kOpen = 0x100, kCallerAsleep = 0x200,
                                 kNextJob = 0x400;

  // One thread's range of tasks. A thread starts on the same part of every job, because its cache
  // may still hold that part. Then it takes tasks from the other shares.
  struct alignas(64) Share {
    std::atomic<Index> next;
    Index end;
  };

  void run_shared(const Tasks& tasks, int threads, bool awake, Clock::time_point start) {
    tasks_ = tasks;
    threads_.store(threads, std::memory_order_relaxed);
    for (int i = 0; i < threads; ++i) {
      shares_[i].next.store(tasks.count * i / threads, std::memory_order_relaxed);
      shares_[i].end = tasks.count * (i + 1) / threads;
    }
    state_ += kNextJob + kOpen;
    if (!awake || sleepers_ > helpers_ - (threads - 1)) wake(threads - 1);
    const Index own = work(0, threads);
    const auto done = Clock::now();
    const auto finished = [&] { return !(state_ & kWorking); };
    if (((state_ -= kOpen) & kWorking) && !spin_until(finished, false)) {
      // Polling with short sleeps would not do: on Windows any sleep lasts 1 to 16 ms.
      std::unique_lock<std::mutex> lock(mutex_);
      state_ += kCallerAsleep;
      helpers_done_.wait(lock, finished);
      state_ -= kCallerAsleep;
    }
    // Estimate the time that the helpers saved. If they ran no task, count the whole job as a loss:
    // they were probably competing with the caller for its core.
    const Clock::duration worked = done - start;
    const auto saved =
        own < tasks.count ? worked / std::max<Index>(own, 1) * (tasks.count - own) : -worked;
    settle(saved, done);
  }

  // Keeps a balance of the time that helpers save and cost. When all cores are busy, a helper may
  // start late, or be preempted in a task and keep the caller waiting. Once the balance is too far
  // below zero, the caller works alone for a while. That pause is a multiple of the lost time, and
  // doubles whenever the loss repeats.
  void settle(Clock::duration saved, Clock::time_point waiting_since) {
    const auto now = Clock::now();
    const Clock::duration allowance = Microseconds(kAllowanceMicroseconds);
    const Clock::duration most = Microseconds(kMaxSavingsMicroseconds);
    balance_ = std::min(balance_ + saved - (now - waiting_since), most);
    if (balance_ == most || now > alone_until_ + kMaxPauseMilliseconds * 1ms) pause_ = 0ms;
    if (balance_ >= -allowance) return;
    const auto first =
        std::min<Clock::duration>(-balance_ * kLossPenalty, kMaxFirstPauseMilliseconds * 1ms);
    pause_ = std::clamp<Clock::duration>(2 * pause_, first, kMaxPauseMilliseconds * 1ms);
    alone_until_ = now + pause_;
    balance_ = 0ms;
  }

  // Taking the mutex first ensures that a waiter is either asleep already, or will see the change.
  void notify(std::condition_variable& condition) {
    std::unique_lock<std::mutex>(mutex_).unlock();
    condition.notify_all();
  }

  void wake(int wanted) {
    try {
      for (; helpers_ < wanted; ++helpers_) std::thread(&Pool::serve, this, helpers_ + 1).detach();
    } catch (const std::exception&) {
      // If a thread cannot be started, the other threads take its tasks.
    }
    if (!sleepers_) return;
    const auto start = Clock::now();
    notify(wakeup_);
    wake_time_ +=
        (std::min<Clock::duration>(Clock::now() - start, Microseconds(kMaxWakeMicroseconds)) -
         wake_time_) /
        4;
    burst_bytes_ = 0;
  }

  // Returns how many tasks this thread ran.
  Index work(int own, int threads) {
    Index done = 0;
    for (int i = 0; i < threads; ++i) {
      Share& share = shares_[(own + i) % threads];
      for (; share.next.load(std::memory_order_relaxed) < share.end; ++done) {
        const Index task = share.next.fetch_add(1, std::memory_order_relaxed);
        if (task >= share.end) break;
        tasks_.run(tasks_.context, task);
      }
    }
    return done;
  }

  void serve(int own) {
    std::uint64_t seen = 0, state = 0;
    const auto called = [&] {
      state = state_;
      return state / kNextJob != seen && own < threads_.load(std::memory_order_relaxed);
    };
    for (;;) {
      if (!spin_until(called, true)) {
        std::unique_lock<std::mutex> lock(mutex_);
        ++sleepers_;
        wakeup_.wait(lock, called);
        --sleepers_;
      }
      if (state & kOpen) {
        if (!state_.compare_exchange_weak(state, state + 1)) continue;
        work(own, threads_.load(std::memory_order_relaxed));
        if ((--state_ & (kCallerAsleep | kWorking)) == kCallerAsleep) notify(helpers_done_);
      }
      seen = state / kNextJob;
    }
  }

  alignas(64) std::atomic<std::uint64_t> state_{0};
  std::atomic<int> threads_{0};
  Tasks tasks_{};
  Share shares_[kMaxThreads];

  alignas(64) std::atomic<int> sleepers_{0};
  std::mutex mutex_;
  std::condition_variable wakeup_, helpers_done_;

  // Only the caller that has set `taken_` uses the members after it.
  alignas(64) std::atomic<bool> taken_{false};
  int helpers_ = 0;
  Index burst_bytes_ = 0;
  Clock::duration wake_time_{}, balance_{}, pause_{};
  Clock::time_point last_end_, alone_until_;
};

// The pool is never destroyed, since helpers outlive main(). A forked child has none of the helpers
// and may inherit a locked mutex, so it constructs a new pool in the same storage.
alignas(Pool) Byte pool_storage[sizeof(Pool)];
Pool* pool = [] {
#ifndef _WIN32
  pthread_atfork(nullptr, nullptr, [] { pool = new (pool_storage) Pool; });
#endif
  return new (pool_storage) Pool;
}();

int limit_for(int cpus) {
  const int chosen = chosen_limit.load(std::memory_order_relaxed);
  return chosen ? chosen : std::min(cpus, default_limit.load(std::memory_order_relaxed));
}

}  // namespace

int thread_limit() { return limit_for(usable_cpus = count_usable_cpus()); }

void set_thread_limit(int threads, int default_cap) {
  chosen_limit = std::clamp(threads, 0, kMaxThreads);
  default_limit = default_cap > 0 ? std::min(default_cap, kDefaultMaxThreads) : kDefaultMaxThreads;
}

int threads_for(Index bytes, int max_threads) {
  if (bytes < 2 * kBytesPerThread) return 1;
  // The CPU affinity can change at any time. A large job can afford the system call that reads it.
  const int limit = bytes >= 2 * kWorthWakingBytes ? thread_limit() : limit_for(usable_cpus);
  return int(
      std::min<Index>(bytes / kBytesPerThread, max_threads ? std::min(max_threads, limit) : limit));
}

void run_tasks(const Tasks& tasks, int threads, Index bytes) noexcept {
  threads = int(std::min<Index>({threads, kMaxThreads, tasks.count}));
  if (threads > 1 && pool->try_run(tasks, threads, bytes)) return;
  for (Index task = 0; task < tasks.count; ++task) tasks.run(tasks.context, task);
}

}  // namespace tensorpad
