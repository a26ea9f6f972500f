#include "pad.hpp"

#include "plan.hpp"
#include "thread_pool.hpp"
#include "walker.hpp"

namespace tensorpad {

void pad(const Job& job, int max_threads) noexcept {
  using namespace tuning;
  const Index bytes = job.out_bytes();
  if (!bytes) return;
  const Kernels& kernels = active_kernels();
  const Plan plan(job);
  const Strategy strategy(plan, kernels, bytes, job.whole_bytes);
  const Walker walker(strategy);
  const Cursor origin{plan.in, plan.out};

  const Index work = plan.in_place ? bytes / kInPlaceDiscount : bytes;
  const int threads = threads_for(work, max_threads);
  if (threads == 1 && bytes <= kMaxTaskBytes) {
    walker.write(0, origin, 0, plan.levels[0].length);
    if (strategy.streaming) kernels.fence();
    return;
  }
  const Index task_bytes =
      std::clamp(bytes / (threads * kTasksPerThread),
                 std::min({kMinTaskBytes, kMaxTaskBytes, bytes / threads}), kMaxTaskBytes);
  int split = 0;
  while (split < plan.row_level && plan.levels[split].slab > task_bytes / 4) ++split;
  const Index units = bytes / plan.levels[split].slab;
  const Index tasks = std::min(units, bytes / task_bytes);
  const auto start = [share = units / tasks, spare = units % tasks](Index task) {
    return task * share + std::min(task, spare);
  };
  parallel_for(tasks, threads, work, [&](Index task) {
    walker.write_flat(0, split, origin, start(task), start(task + 1));
    if (strategy.streaming) kernels.fence();
  });
}

}  // namespace tensorpad
