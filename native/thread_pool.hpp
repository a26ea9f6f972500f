// A few helper threads for memory-bound work. They sleep when idle. A forked child starts its own.
#pragma once

#include "tuning.hpp"

namespace tensorpad {

constexpr int kMaxThreads = 64;

// The most threads that one call uses, the caller's included.
int thread_limit();
// 0 threads restores the default: one for each CPU that the process may run on, but no more than
// `default_cap` unless that is 0.
void set_thread_limit(int threads, int default_cap = 0);

// How many threads are worth using to move `bytes`. A `max_threads` of 0 stands for thread_limit().
int threads_for(Index bytes, int max_threads = 0);

struct Tasks {
  Index count;
  void (*run)(const void* context, Index task);
  const void* context;
};

void run_tasks(const Tasks& tasks, int threads, Index bytes) noexcept;

// Calls `body(0)` to `body(count - 1)`, which together move about `bytes`, on up to `threads`
// threads. The caller works too, and works alone if another caller is using the helpers, or if the
// job is too small to be worth waking them.
template <class Body>
void parallel_for(Index count, int threads, Index bytes, const Body& body) {
  const auto run = [](const void* context, Index task) {
    (*static_cast<const Body*>(context))(task);
  };
  run_tasks({count, run, &body}, threads, bytes);
}

}  // namespace tensorpad
