#include "windows.hpp"

#include "plan.hpp"
#include "thread_pool.hpp"
#include "walker.hpp"

namespace tensorpad {
namespace {

// From this size on, a window repays a plan of its own, with tables and frames.
constexpr Index kMinPlannedBytes = 128 << 10;
// With fewer windows than this for each thread, the threads share every window instead.
constexpr Index kWindowsPerThread = 4;
constexpr Index kTasksPerThread = 8;

void write_planned(const Windows& windows, Index begin, Index end, int max_threads) {
  Job job = windows.job;
  job.whole_bytes = windows.count() * job.out_bytes();
  for (Index window = begin; window < end; ++window) {
    const Windows::Offsets offsets = windows.offsets(window);
    job.in = windows.job.in + offsets.in;
    job.out = windows.job.out + offsets.out;
    for (int c = 0; c < windows.columns; ++c) {
      Axis& axis = job.axes[windows.axes[c]];
      axis.map = axis.map.starting_at(windows.starts[window * windows.columns + c]);
      axis.fill[0] = axis.fill[1] = windows.job.axes[windows.axes[c]].fill[0] + offsets.fill;
    }
    pad(job, max_threads);
  }
}

// Small windows share one plan, in which only the maps change.
class SharedPlan {
 public:
  explicit SharedPlan(const Windows& windows) : windows_(windows), plan_(sticking_out(windows)) {
    plan_.in_place = false;
    for (int c = 0; c < windows.columns; ++c) {
      const auto is_own = [&](const Level& level) { return level.priority == windows.axes[c]; };
      levels_[c] = std::find_if(plan_.levels, plan_.levels + plan_.row_level, is_own);
    }
  }

  void write(Index begin, Index end) {
    const Kernels& kernels = active_kernels();
    for (Index window = begin; window < end; ++window) {
      const Windows::Offsets offsets = windows_.offsets(window);
      const Index* starts = windows_.starts + window * windows_.columns;
      for (int c = 0; c < windows_.columns; ++c) {
        levels_[c]->map = levels_[c]->map.starting_at(starts[c]);
      }
      const Cursor origin{plan_.in + offsets.in, plan_.out + offsets.out, offsets.fill};
      Walker(plan_, kernels, false).write(0, origin, 0, plan_.levels[0].length);
    }
  }

 private:
  // A window that has a border on each of its axes, so that the plan merges none of them.
  static Job sticking_out(const Windows& windows) {
    Job job = windows.job;
    for (int c = 0; c < windows.columns; ++c) {
      AxisMap& map = job.axes[windows.axes[c]].map;
      map = map.starting_at(-1);
    }
    return job;
  }

  const Windows& windows_;
  Plan plan_;
  Level* levels_[kMaxRank];  // of each column
};

}  // namespace

void cut_windows(const Windows& windows, int max_threads) noexcept {
  const Index count = windows.count(), each = windows.job.out_bytes();
  if (!count || !each) return;
  const auto varies = [](const CountingAxis& axis) { return axis.fill_stride != 0; };
  const bool is_large = each >= kMinPlannedBytes;
  // A plan has looked at the bytes of one fill.
  const bool shares_plan =
      !is_large && std::none_of(windows.counting, windows.counting + windows.counting_rank, varies);
  const int threads = threads_for(count * each, max_threads);
  if (is_large && (threads == 1 || count < threads * kWindowsPerThread)) {
    return write_planned(windows, 0, count, max_threads);
  }
  const Index tasks = std::min(threads == 1 ? 1 : threads * kTasksPerThread, count);
  const auto start = [&](Index task) {
    return task * (count / tasks) + std::min(task, count % tasks);
  };
  parallel_for(tasks, threads, count * each, [&](Index task) {
    if (!shares_plan) return write_planned(windows, start(task), start(task + 1), 1);
    SharedPlan(windows).write(start(task), start(task + 1));
  });
}

}  // namespace tensorpad
