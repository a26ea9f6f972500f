// A few helper threads for memory-bound work. They sleep when idle, and a fork starts afresh.
#pragma once

#include "tuning.hpp"

namespace tensorpad {

constexpr int kMaxThreads = 64;

// The most threads that one call uses, the caller's included.
int thread_limit();
// 0 restores the default: one for each CPU in the affinity, and at most `default_cap` if that is
// set.
void set_thread_limit(int threads, int default_cap = 0);

// How many threads pay for moving `bytes`. A `max_threads` of 0 stands for thread_limit().
int threads_for(Index bytes, int max_threads = 0);

struct Tasks {
  Index count;
  void (*run)(const void* context, Index task);
  const void* context;
};

void run_tasks(const Tasks& tasks, int threads, Index bytes) noexcept;

// Calls `body(0)` to `body(count - 1)`, which together move about `bytes`, on up to `threads`
// threads. The caller works too, and works alone if the helpers are taken or not worth waking.
template <class Body>
void parallel_for(Index count, int threads, Index bytes, const Body& body) {
  const auto run = [](const void* context, Index task) {
    (*static_cast<const Body*>(context))(task);
  };
  run_tasks({count, run, &body}, threads, bytes);
}

}  // namespace tensorpad
