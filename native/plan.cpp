#include "plan.hpp"

#include <cassert>
#include <cstdlib>
#include <cstring>
#include <utility>

namespace tensorpad {
namespace {

bool is_interior_of_output(const Job& job) {
  auto interior = reinterpret_cast<std::uintptr_t>(job.out);
  for (int a = 0; a < job.rank; ++a) {
    const Axis& axis = job.axes[a];
    if (axis.map.size > 1 && axis.in_stride != axis.out_stride) return false;
    interior += std::uintptr_t(axis.map.before) * std::uintptr_t(axis.out_stride);
  }
  return interior == reinterpret_cast<std::uintptr_t>(job.in);
}

bool is_outside(const Level& a, const Level& b) {
  const Index a_stride = std::abs(a.out_stride), b_stride = std::abs(b.out_stride);
  return a_stride != b_stride ? a_stride > b_stride : std::abs(a.in_stride) > std::abs(b.in_stride);
}

}  // namespace

Plan::Plan(const Job& job)
    : in(job.in),
      out(job.out),
      element(job.element),
      fill_unit(job.element),
      in_place(is_interior_of_output(job)) {
  add_in_memory_order(job);
  merge_unpadded();
  fold_into_element();
  shorten_fill_unit();
  if (!count_ || levels[count_ - 1].out_stride != element) {
    assert(count_ <= kMaxRank);
    levels[count_++] = {{AxisMap::identity(1), element, element, 0, {}}, 1};
  }
  row_level = count_ - 1;
  find_blocks();
}

void Plan::add_in_memory_order(const Job& job) {
  for (int a = 0; a < job.rank; ++a) {
    Level level{job.axes[a], job.axes[a].map.length(), 0, a};
    in += std::exchange(level.map.offset, 0) * level.in_stride;
    if (level.map.is_identity()) {
      level.map = AxisMap::identity(level.length);
      if (level.length == 1) continue;
    }
    int at = count_++;
    for (; at > 0 && is_outside(level, levels[at - 1]); --at) levels[at] = levels[at - 1];
    levels[at] = level;
  }
}

void Plan::merge_unpadded() {
  int kept = 0;
  for (int at = 1; at < count_; ++at) {
    Level& outer = levels[kept];
    const Level& inner = levels[at];
    if (outer.map.is_identity() && inner.map.is_identity() &&
        outer.in_stride == inner.in_stride * inner.length &&
        outer.out_stride == inner.out_stride * inner.length &&
        outer.fill_stride == inner.fill_stride * inner.length) {
      const Index length = outer.length * inner.length;
      outer = inner;
      outer.map.size = outer.length = length;
    } else if (++kept != at) {
      levels[kept] = inner;
    }
  }
  count_ = std::min(count_, kept + 1);
}

void Plan::fold_into_element() {
  if (count_ < 2) return;
  const Level& last = levels[count_ - 1];
  if (!last.map.is_identity() || last.in_stride != element || last.out_stride != element) return;
  if ((last.fill_stride && last.fill_stride != element) ||
      element * last.length > tuning::kMaxElementBytes) {
    return;
  }
  element *= last.length;
  if (last.fill_stride) fill_unit = element;
  --count_;
}

// Sets `fill_unit` to 1 if every fill is one repeated byte, as zero or a grey RGB pixel is.
void Plan::shorten_fill_unit() {
  const Byte* checked = nullptr;
  for (int at = 0; at < count_; ++at) {
    if (levels[at].fill_stride) return;
    if (!levels[at].map.uses_fill()) continue;
    for (const Byte* fill : levels[at].fill) {
      if (fill && fill != checked && std::memcmp(fill, fill + 1, fill_unit - 1)) return;
      checked = fill;
    }
  }
  fill_unit = 1;
}

void Plan::find_blocks() {
  dense_level = solid_level = count_;
  Index slab = element;
  bool dense = true, solid = true;
  const Level* filled = nullptr;
  int priority = -1;
  one_fill = true;
  for (int at = row_level; at >= 0; --at) {
    Level& level = levels[at];
    level.slab = slab;
    if (level.length == 1) level.out_stride = slab;
    level.inner_priority = priority;
    if (level.map.uses_fill()) {
      if (!filled) filled = &level;
      priority = std::max(priority, level.priority);
      dense &= level.fill[0] && level.fill[1];
      one_fill &= level.fill[0] == filled->fill[0] && level.fill[1] == filled->fill[0];
    }
    dense &= level.out_stride == slab;
    solid &= dense && !level.fill_stride;
    if (dense) dense_level = at;
    if (solid) solid_level = at;
    slab *= level.length;
  }
}

}  // namespace tensorpad
