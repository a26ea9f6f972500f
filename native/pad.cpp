#include "pad.hpp"

#include "plan.hpp"
#include "row_frame.hpp"
#include "thread_pool.hpp"
#include "tile_table.hpp"
#include "walker.hpp"

namespace tensorpad {
namespace {

// Many small tasks leave little to wait for when one thread is slow.
constexpr Index kMaxTaskBytes = 1 << 20;
constexpr Index kTasksPerThread = 8;
// An output of this size will not stay in a last-level cache beside its input.
constexpr Index kMinStreamedBytes = 24 << 20;
// A border written in place misses the cache on every row, so it costs more than its own bytes.
constexpr Index kInPlaceDiscount = 8;

}  // namespace

void pad(const Job& job, int max_threads) noexcept {
  const Index bytes = job.out_bytes();
  if (!bytes) return;
  const Kernels& kernels = active_kernels();
  const Plan plan(job);
  const bool streaming =
      kernels.fence && std::max(bytes, job.whole_bytes) >= kMinStreamedBytes && !plan.in_place;
  Walker walker(plan, kernels, streaming);
  const auto table = TileTable::build(plan, kernels, walker);
  walker.use(table.get());
  const auto frame = streaming || table ? std::nullopt : find_frame(plan, kernels);
  if (frame) walker.use(&*frame);
  const Cursor origin{plan.in, plan.out};

  const Index work = plan.in_place ? bytes / kInPlaceDiscount : bytes;
  const int threads = threads_for(work, max_threads);
  if (threads == 1 && bytes <= kMaxTaskBytes) {
    walker.write(0, origin, 0, plan.levels[0].length);
    if (streaming) kernels.fence();
    return;
  }
  const Index task_bytes = std::min(bytes / (threads * kTasksPerThread), kMaxTaskBytes);
  int split = 0;
  while (split < plan.row_level && plan.levels[split].slab > task_bytes / 4) ++split;
  const Index units = bytes / plan.levels[split].slab;
  const Index tasks = std::min(units, bytes / task_bytes);
  const auto start = [share = units / tasks, spare = units % tasks](Index task) {
    return task * share + std::min(task, spare);
  };
  parallel_for(tasks, threads, work, [&](Index task) {
    walker.write_flat(0, split, origin, start(task), start(task + 1));
    if (streaming) kernels.fence();
  });
}

}  // namespace tensorpad
