#include "pack.hpp"

#include <cstring>

#include "thread_pool.hpp"

namespace tensorpad {
namespace {

Index count_marked(const Byte* mask, Index length) {
  Index count = 0;
  for (Index at = 0; at < length;) {
    std::uint16_t part = 0;  // 16 bits, so that a vector holds many counters
    for (const Index end = std::min<Index>(at + UINT16_MAX, length); at < end; ++at) {
      part += mask[at] != 0;
    }
    count += part;
  }
  return count;
}

Index first_marked(const Byte* mask, Index at, Index length) {
  for (std::uint64_t word; at + 8 <= length && (std::memcpy(&word, mask + at, 8), !word);) at += 8;
  while (at < length && !mask[at]) ++at;
  return at;
}

// Packs 4- or 8-byte rows under a mask with holes, without branching on the mask. Every row is
// stored, but the output advances only past the selected ones.
template <Index kBytes>
void compress(const Byte* in, Index stride, const Byte* mask, Index length, Byte* out, Byte* end) {
  for (Index at = 0; at < length && out < end; ++at) {
    std::memcpy(out, in + at * stride, kBytes);
    out += kBytes * (mask[at] != 0);
  }
}

}  // namespace

Packing::Packing(const Job& batch, const Byte* mask)
    : batch_(batch), mask_(mask), length_(batch.axes[1].map.size), row_bytes_(batch.element) {
  for (int a = batch.rank - 1; a >= 2; --a) {
    const Axis& axis = batch.axes[a];
    has_dense_rows_ &= axis.map.size == 1 || axis.in_stride == row_bytes_;
    row_bytes_ *= axis.map.size;
  }
  offsets_.resize(batch.axes[0].map.size + 1);
  for (std::size_t item = 0; item + 1 < offsets_.size(); ++item) {
    offsets_[item + 1] = offsets_[item] + count_marked(mask + item * length_, length_);
  }
}

void Packing::copy_rows(const Byte* in, Byte* out, Index count, int max_threads) const {
  const bool is_dense = has_dense_rows_ && (count == 1 || batch_.axes[1].in_stride == row_bytes_);
  if (is_dense && count * row_bytes_ <= tuning::kMaxCopiedRunBytes) {
    std::memcpy(out, in, count * row_bytes_);
    return;
  }
  Job job;
  job.in = in;
  job.out = out;
  job.element = batch_.element;
  job.rank = batch_.rank - 1;
  job.whole_bytes = out_bytes();
  Index stride = job.element;
  for (int a = job.rank - 1; a >= 0; stride *= job.axes[a--].map.size) {
    const Axis& axis = batch_.axes[a + 1];
    job.axes[a] = {AxisMap::identity(a ? axis.map.size : count), axis.in_stride, stride, 0, {}};
  }
  pad(job, max_threads);
}

// Writes no more rows than the constructor counted, even if another thread changes the mask.
void Packing::write_item(Index item, Byte* out, int max_threads) const {
  const Byte *mask = mask_ + item * length_, *in = batch_.in + item * batch_.axes[0].in_stride;
  const Index stride = batch_.axes[1].in_stride;
  Byte* const end = out + offsets_[item + 1] * row_bytes_;
  out += offsets_[item] * row_bytes_;
  for (Index at = 0, left = offsets_[item + 1] - offsets_[item]; left;) {
    at = first_marked(mask, at, length_);
    if (at == length_) return;
    const Index most = std::min(left, length_ - at);
    const auto* hole = static_cast<const Byte*>(std::memchr(mask + at + 1, 0, most - 1));
    if (hole && has_dense_rows_ && (row_bytes_ == 4 || row_bytes_ == 8)) {
      const auto rest = row_bytes_ == 4 ? compress<4> : compress<8>;
      return rest(in + at * stride, stride, mask + at, length_ - at, out, end);
    }
    const Index count = hole ? hole - mask - at : most;
    copy_rows(in + at * stride, out, count, max_threads);
    at += count;
    left -= count;
    out += count * row_bytes_;
  }
}

void Packing::write(Byte* out, int max_threads) const noexcept {
  const Index items = Index(offsets_.size()) - 1, bytes = out_bytes();
  if (!bytes) return;
  const int threads = threads_for(bytes, max_threads);
  if (threads == 1 || items < tuning::kItemsPerThread * threads) {
    for (Index item = 0; item < items; ++item) write_item(item, out, max_threads);
    return;
  }
  const Index per_task = tuning::kMinItemTaskBytes / (bytes / items + 1) + 1;
  parallel_for((items + per_task - 1) / per_task, threads, bytes, [&](Index task) {
    const Index end = std::min((task + 1) * per_task, items);
    for (Index item = task * per_task; item < end; ++item) write_item(item, out, 1);
  });
}

}  // namespace tensorpad
