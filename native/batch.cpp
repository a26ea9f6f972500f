#include "batch.hpp"

#include <cstring>

#include "buffer_pool.hpp"
#include "thread_pool.hpp"

namespace tensorpad {
namespace {

constexpr Index kMostBytes = std::min<Index>(kMaxExtent, PTRDIFF_MAX);
constexpr Byte kFalse = 0, kTrue = 1;

// The addresses from an array's lowest byte to just past its highest.
struct Span {
  Span(const Byte* data, Index element) : low(std::uintptr_t(data)), high(low + element) {}

  void extend(Index size, Index stride) {
    is_empty |= !size;
    (stride < 0 ? low : high) += std::uintptr_t(size - 1) * std::uintptr_t(stride);
  }

  bool meets(const Span& other) const {
    return !is_empty && !other.is_empty && low < other.high && other.low < high;
  }

  std::uintptr_t low, high;
  bool is_empty = false;
};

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
    Index longest = 0, shortest = kMaxExtent;
    for (Index item = 0; item < count(); ++item) {
      longest = std::max(longest, size_of(item, a));
      shortest = std::min(shortest, size_of(item, a));
    }
    if (longest > kMaxExtent) return false;
    if (axis.length == BatchAxis::kLongest) {
      axis.length = (longest + axis.multiple - 1) / axis.multiple * axis.multiple;
    }
    bytes *= double(std::max<Index>(axis.length, 1));
    if (bytes >= double(kMostBytes) || (longest > axis.length && !crop)) return false;
    if (axis.fill_stride && (shortest != axis.length || longest != axis.length)) return false;
    if (!AxisMap{shortest, 0, axis.length - shortest, axis.mode, 0, 0}.is_valid_for(shortest)) {
      return false;
    }
  }
  return true;
}

AxisMap Batch::map_of(Index item, int a) const {
  const Index size = size_of(item, a), extra = axes[a].length - size;
  const Index before = extra * Index(extra < 0 ? axes[a].keep : axes[a].align) / 2;
  return {size, before, extra - before, axes[a].mode, 0, 0};
}

Index Batch::item_bytes() const {
  Index bytes = element;
  for (int a = 0; a < rank; ++a) bytes *= axes[a].length;
  return bytes;
}

bool Batch::may_overlap() const {
  Span written(out.data, element);
  written.extend(count(), out.strides[0]);
  for (int a = 0; a < rank; ++a) written.extend(axes[a].length, out.strides[a + 1]);
  for (Index item = 0; item < count(); ++item) {
    Span read(data_[item], element);
    for (int a = 0; a < rank; ++a) read.extend(size_of(item, a), extents_[item * rank + a].stride);
    if (read.meets(written)) return true;
  }
  return false;
}

void Batch::prepare() {
  const Index bytes = item_bytes();
  if (!rank || axes[0].mode != Mode::constant || !bytes || bytes > tuning::kMaxCopiedItemBytes)
    return;
  Index stride = element;
  for (int a = rank - 1; a >= 0; stride *= axes[a--].length) {
    if (axes[a].fill_stride || out.strides[a + 1] != stride) return;
  }
  blank_.resize(bytes);
  std::memcpy(blank_.data(), fill, element);
  for (Index done = element; done < bytes; done *= 2) {
    std::memcpy(blank_.data() + done, blank_.data(), std::min(done, bytes - done));
  }
}

// A dense item that is padded only on its first axis takes three copies: fill, data and fill.
bool Batch::try_copy_item(Index item, const Byte* data) const {
  const Extent* extents = &extents_[item * rank];
  for (int a = 0; a < rank; ++a) {
    if (extents[a].stride != out.strides[a + 1]) return false;
    if (a && extents[a].size != axes[a].length) return false;
  }
  const AxisMap map = map_of(item, 0);
  if (map.before < 0 || map.after < 0) return false;
  const Index row = out.strides[1];
  Byte* first = out.data + item * out.strides[0];
  if (map.before) std::memcpy(first, blank_.data(), map.before * row);
  if (map.size) std::memcpy(first + map.before * row, data, map.size * row);
  if (map.after) std::memcpy(first + (map.before + map.size) * row, blank_.data(), map.after * row);
  return true;
}

void Batch::pad_item(Index item, const Byte* data, int max_threads) const {
  Job job;
  job.in = data;
  job.out = out.data + item * out.strides[0];
  job.element = element;
  job.rank = rank;
  // Shared memory has no huge pages, and faulting its small pages in one by one is slower than
  // mapping them in one call. Freshly mapped pages are in the cache, and streaming stores would
  // only evict them, so `whole_bytes` is then left at 0.
  const Index bytes = item_bytes();
  const bool is_new = out.is_foreign && bytes >= tuning::kMinMappedBytes &&
                      out.strides[0] == bytes && map_if_untouched(job.out, bytes);
  job.whole_bytes = is_new ? 0 : out_bytes();
  for (int a = 0; a < rank; ++a) {
    const Byte* value = axes[a].mode == Mode::empty ? zeros : fill;
    const Index stride = extents_[item * rank + a].stride;
    job.axes[a] = {
        map_of(item, a), stride, out.strides[a + 1], axes[a].fill_stride, {value, value}};
  }
  pad(job, max_threads);
}

// An item's mask is a broadcast `true`, padded with `false`.
void Batch::write_mask(Index item, int max_threads) const {
  Job job;
  job.in = &kTrue;
  job.out = mask.data + item * mask.strides[0];
  job.element = 1;
  job.rank = 0;
  for (int a = 0; a < rank; ++a) {
    if (!axes[a].in_mask) continue;
    job.axes[job.rank] = {map_of(item, a), 0, mask.strides[job.rank + 1], 0, {&kFalse, &kFalse}};
    job.axes[job.rank++].map.mode = Mode::constant;
  }
  if (job.rank != 1 || mask.strides[1] != 1) return pad(job, max_threads);
  const AxisMap& map = job.axes[0].map;
  std::memset(job.out, kFalse, map.length());
  std::memset(job.out + std::max<Index>(map.before, 0), kTrue, std::min(map.size, map.length()));
}

void Batch::write_item(Index item, const Byte* data, int max_threads) const noexcept {
  if (blank_.empty() || !try_copy_item(item, data)) pad_item(item, data, max_threads);
  if (mask.data) write_mask(item, max_threads);
}

void Batch::write(int max_threads) const noexcept {
  const Index bytes = out_bytes();
  const int threads = threads_for(bytes, max_threads);
  if (threads == 1 || count() < threads * tuning::kItemsPerThread) {
    for (Index item = 0; item < count(); ++item) write_item(item, data_[item], max_threads);
    return;
  }
  const Index per_task = std::max<Index>(tuning::kMinItemTaskBytes / item_bytes(), 1);
  parallel_for((count() + per_task - 1) / per_task, threads, bytes, [&](Index task) {
    const Index end = std::min((task + 1) * per_task, count());
    for (Index item = task * per_task; item < end; ++item) write_item(item, data_[item], 1);
  });
}

}  // namespace tensorpad
