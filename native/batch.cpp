#include "batch.hpp"

#include "thread_pool.hpp"

namespace tensorpad {
namespace {

constexpr Index kMostBytes = std::min<Index>(kMaxExtent, PTRDIFF_MAX);
constexpr Byte kFalse = 0, kTrue = 1;
// With fewer items than this for each thread, the threads share every item instead.
constexpr Index kItemsPerThread = 4;
constexpr Index kMinTaskBytes = 32 << 10;

// Points `job` at the `item`-th of the C-ordered outputs from `out` on.
void place(Job& job, Byte* out, Index item) {
  Index bytes = job.element;
  for (int a = job.rank - 1; a >= 0; --a) {
    job.axes[a].out_stride = bytes;
    bytes *= job.axes[a].map.length();
  }
  job.out = out + item * bytes;
}

}  // namespace

bool Batch::add(const Job& job) {
  if (data_.empty()) {
    rank = job.rank;
    element = job.element;
  }
  if (job.rank != rank || job.element != element || rank == kMaxRank || !element) return false;
  data_.push_back(job.in);
  for (int a = 0; a < rank; ++a) extents_.push_back({job.axes[a].map.size, job.axes[a].in_stride});
  return true;
}

bool Batch::settle(bool crop) {
  double bytes = double(count()) * double(element);
  for (int a = 0; a < rank; ++a) {
    BatchAxis& axis = axes[a];
    Index longest = 0;
    for (Index item = 0; item < count(); ++item) longest = std::max(longest, size_of(item, a));
    if (longest > kMaxExtent) return false;
    if (axis.length == BatchAxis::kLongest) {
      axis.length = (longest + axis.multiple - 1) / axis.multiple * axis.multiple;
    }
    bytes *= double(std::max<Index>(axis.length, 1));
    if (bytes >= double(kMostBytes) || (longest > axis.length && !crop)) return false;
    for (Index item = 0; item < count(); ++item) {
      const AxisMap map = map_of(item, a);
      if (!map.is_valid_for(map.size) || (axis.fill_stride && !map.is_identity())) return false;
    }
  }
  return true;
}

AxisMap Batch::map_of(Index item, int a) const {
  const Index size = size_of(item, a), extra = axes[a].length - size;
  const Index before = extra * Index(axes[a].align) / 2;
  return {size, before, extra - before, axes[a].mode, 0, 0};
}

Index Batch::item_bytes() const {
  Index bytes = element;
  for (int a = 0; a < rank; ++a) bytes *= axes[a].length;
  return bytes;
}

void Batch::write_item(Index item, const Byte* data, int max_threads) const noexcept {
  Job job;
  job.in = data;
  job.element = element;
  job.rank = rank;
  job.whole_bytes = out_bytes();
  for (int a = 0; a < rank; ++a) {
    const Byte* value = axes[a].mode == Mode::empty ? zeros : fill;
    const Index stride = extents_[item * rank + a].stride;
    job.axes[a] = {map_of(item, a), stride, 0, axes[a].fill_stride, {value, value}};
  }
  place(job, out, item);
  pad(job, max_threads);
  if (!mask) return;

  // The mask is the pad of a broadcast true, with false.
  job.in = &kTrue;
  job.element = 1;
  job.rank = 0;
  for (int a = 0; a < rank; ++a) {
    if (!axes[a].in_mask) continue;
    Axis& axis = job.axes[job.rank++] = {map_of(item, a), 0, 0, 0, {&kFalse, &kFalse}};
    axis.map.mode = Mode::constant;
  }
  place(job, mask, item);
  pad(job, max_threads);
}

void Batch::write(int max_threads) const noexcept {
  const Index bytes = out_bytes();
  const int threads = threads_for(bytes, max_threads);
  if (threads == 1 || count() < threads * kItemsPerThread) {
    for (Index item = 0; item < count(); ++item) write_item(item, data_[item], max_threads);
    return;
  }
  const Index per_task = std::max<Index>(kMinTaskBytes / item_bytes(), 1);
  parallel_for((count() + per_task - 1) / per_task, threads, bytes, [&](Index task) {
    const Index end = std::min((task + 1) * per_task, count());
    for (Index item = task * per_task; item < end; ++item) write_item(item, data_[item], 1);
  });
}

}  // namespace tensorpad
