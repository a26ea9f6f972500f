#include "windows.hpp"

#include <optional>

#include "plan.hpp"
#include "thread_pool.hpp"
#include "walker.hpp"
#include "window_table.hpp"

namespace tensorpad {
namespace {

void write_each_as_a_pad(const Windows& windows, Index begin, Index end, int max_threads) {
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

// The plan of a window with a border on every window axis, which keeps those axes from being
// merged.
Plan plan_with_borders(const Windows& windows) {
  Job job = windows.job;
  for (int c = 0; c < windows.columns; ++c) {
    AxisMap& map = job.axes[windows.axes[c]].map;
    map = map.starting_at(-1);
  }
  Plan plan(job);
  plan.in_place = false;  // this sample window's addresses could look in-place by accident
  return plan;
}

// The plan of a window that lies fully inside the input, and so is a plain copy.
Plan plan_of_copy(const Windows& windows) {
  Job job = windows.job;
  for (int a = 0; a < job.rank; ++a) job.axes[a].map = AxisMap::identity(job.axes[a].map.length());
  return Plan(job);
}

// Writes small windows, which all share two plans. Each window uses the first method that applies:
// the table, the plain copy, or the walker with that window's axis maps.
class SmallWindows {
 public:
  explicit SmallWindows(const Windows& windows)
      : windows_(windows), bordered_(plan_with_borders(windows)), copy_(plan_of_copy(windows)) {
    for (int c = 0; c < windows.columns; ++c) {
      levels_[c] = 0;
      while (bordered_.levels[levels_[c]].priority != windows.axes[c]) ++levels_[c];
    }
    if (windows.count() >= tuning::kMinWindowsPerTable)
      table_ = WindowTable::build(bordered_, kernels_);
  }

  // The total work, as an equivalent number of bytes copied. Each row has a minimum cost.
  Index work() const {
    const Index row_bytes = bordered_.row().length * bordered_.element;
    const Index bytes = windows_.count() * windows_.job.out_bytes();
    return row_bytes < tuning::kRowCostBytes
               ? std::min(bytes / row_bytes, kMaxExtent / tuning::kRowCostBytes) *
                     tuning::kRowCostBytes
               : bytes;
  }

  void write(Index begin, Index end) const {
    Index starts_by_level[kMaxRank + 1] = {};
    std::optional<Plan> own;
    for (Index window = begin; window < end; ++window) {
      const Windows::Offsets offsets = windows_.offsets(window);
      const Cursor origin{bordered_.in + offsets.in, bordered_.out + offsets.out};
      const Index* starts = windows_.starts + window * windows_.columns;
      if (table_) {
        for (int c = 0; c < windows_.columns; ++c) starts_by_level[levels_[c]] = starts[c];
        if (table_->try_write(origin.in, origin.out, starts_by_level)) continue;
      }
      if (try_copy(origin, starts)) continue;
      if (!own) own.emplace(bordered_);
      for (int c = 0; c < windows_.columns; ++c) {
        AxisMap& map = own->levels[levels_[c]].map;
        map = map.starting_at(starts[c]);
      }
      Walker(Strategy(*own, kernels_)).write(0, origin, 0, own->levels[0].length);
    }
  }

 private:
  bool try_copy(Cursor origin, const Index* starts) const {
    for (int c = 0; c < windows_.columns; ++c) {
      const Level& level = bordered_.levels[levels_[c]];
      const Index start = starts[c];
      if (start < 0 || start > level.map.size - level.length) return false;
      origin.in += start * level.in_stride;
    }
    Walker(copying_).write(0, origin, 0, copy_.levels[0].length);
    return true;
  }

  const Windows& windows_;
  const Kernels& kernels_ = active_kernels();
  const Plan bordered_, copy_;
  const Strategy copying_{copy_, kernels_};
  int levels_[kMaxRank];  // the level in `bordered_` for each column of the starts
  std::unique_ptr<WindowTable> table_;
};

template <class Write>
void share_out(Index count, int threads, Index bytes, Write write) {
  const Index tasks = std::min(threads == 1 ? 1 : threads * tuning::kTasksPerThread, count);
  const auto start = [&](Index task) {
    return task * (count / tasks) + std::min(task, count % tasks);
  };
  parallel_for(tasks, threads, bytes, [&](Index task) { write(start(task), start(task + 1)); });
}

}  // namespace

void cut_windows(const Windows& windows, int max_threads) noexcept {
  const Index count = windows.count(), each = windows.job.out_bytes(), bytes = count * each;
  if (!bytes) return;
  const int threads = threads_for(bytes, max_threads);
  // A plan depends on the fill's bytes, so windows with different fills cannot share one.
  const bool fill_varies = std::any_of(windows.counting, windows.counting + windows.counting_rank,
                                       [](const CountingAxis& axis) { return axis.fill_stride; });
  if (each < tuning::kMinPlannedWindowBytes && !fill_varies) {
    const SmallWindows small(windows);
    const Index work = small.work();
    share_out(count, threads_for(work, max_threads), work,
              [&](Index begin, Index end) { small.write(begin, end); });
  } else if (count < threads * tuning::kItemsPerThread) {
    write_each_as_a_pad(windows, 0, count, max_threads);
  } else {
    share_out(count, threads, bytes,
              [&](Index begin, Index end) { write_each_as_a_pad(windows, begin, end, 1); });
  }
}

}  // namespace tensorpad
