#include "window_table.hpp"

#include <cstring>
#include <new>

namespace tensorpad {
namespace {

constexpr Index kPiece = Piece::kBytes, kFill = Piece::kFill;

// Writes the input offsets of `count` positions from `first` on, relative to input index `origin`.
void trace(const Level& level, Index first, Index count, Index origin, Index* offsets) {
  const AxisMap map{level.map.size, -first, 0, level.map.mode, 0, 0};
  for (Index at = 0; at < count;) {
    const Run run = map.run_at(at, count - at);
    for (Index i = 0; i < run.length; ++i, ++at) {
      offsets[at] = run.is_fill() ? kFill : (run.start + i * run.step - origin) * level.in_stride;
    }
  }
}

}  // namespace

std::unique_ptr<WindowTable> WindowTable::build(const Plan& plan, const Kernels& kernels) {
  const Level& row = plan.row();
  const Index bytes = row.length * plan.element;
  if (!kernels.shuffler || bytes > RowShuffle::kMaxBytes || row.in_stride != plan.element ||
      row.map.size * plan.element < kPiece || plan.solid_level) {
    return nullptr;
  }
  std::unique_ptr<WindowTable> table(new (std::nothrow) WindowTable(plan, kernels));
  const Index height = plan.row_level ? plan.levels[plan.row_level - 1].length : 1;
  Index entries = height + kPiece;
  for (int at = 0; at <= plan.row_level; ++at) entries += 4 * plan.levels[at].length;
  if (!table) return nullptr;
  table->offsets_.reset(new (std::nothrow) Index[entries]);
  table->slots_.reset(new (std::nothrow) Slot[3 * row.length + kPiece + 1]);
  if (!table->offsets_ || !table->slots_) return nullptr;

  table->all_fill_ = table->offsets_.get();
  Index* offsets = std::fill_n(table->offsets_.get(), height, kFill);
  for (int at = 0; at <= plan.row_level; ++at) {
    const Level& level = plan.levels[at];
    // A row is loaded as at least one whole piece, so a short row counts as that long when deciding
    // which starts lie inside the input.
    const Index length = level.length, piece = (kPiece - 1) / plan.element + 1;
    const Index reach = at == plan.row_level ? std::max(length, piece) : length;
    const Index last = std::max<Index>(level.map.size - reach, 0);
    table->lines_[at] = {length, level.map.size, last, level.in_stride, level.out_stride, offsets};
    trace(level, -length, 2 * length, 0, offsets);
    trace(level, last, reach + length, last, offsets + 2 * length);
    offsets += 3 * length + reach;
    if (!level.map.uses_fill()) continue;
    for (Index byte = 0; byte < bytes; byte += plan.fill_unit) {
      std::memcpy(table->fill_row_ + byte, level.fill[0], plan.fill_unit);
    }
  }
  return table;
}

bool WindowTable::make_shuffle(Index place, Index origin, RowShuffle& shuffle) const {
  const Line& row = lines_[plan_.row_level];
  const Index element = plan_.element, bytes = row.length * element;
  assert(bytes <= RowShuffle::kMaxBytes);
  Index sources[RowShuffle::kMaxBytes];
  std::fill_n(sources, kPiece, kFill);
  for (Index at = 0; at < row.length; ++at) {
    const Index offset = row.offsets[place + at];
    for (Index byte = 0; byte < element; ++byte) {
      sources[at * element + byte] = offset == kFill ? kFill : offset + byte;
    }
  }
  // All windows inside the input share one shuffle, so its loads must be in bounds for the last
  // one.
  const Index last = (row.size - origin) * element - kPiece;
  shuffle.bytes = bytes;
  shuffle.needs_both = false;
  for (Index start = 0; start < bytes; start += kPiece) {
    const Index out = std::max<Index>(std::min(start, bytes - kPiece), 0);
    const int places = shuffle.pieces[start / kPiece].set(sources + out, fill_row_ + out, last);
    if (places > 2) return false;
    shuffle.needs_both |= places > 1;
  }
  shuffle.write = kernels_.shuffler(shuffle);
  return true;
}

bool WindowTable::try_write(const Byte* in, Byte* out, const Index* starts) const {
  const Index* offsets[kMaxRank + 1];
  Index place = 0;
  for (int at = 0; at <= plan_.row_level; ++at) {
    const Line& line = lines_[at];
    if (starts[at] < -line.length || starts[at] > line.size) return false;
    offsets[at] = line.offsets + (place = line.find(starts[at], in));
  }
  Slot& slot = slots_[place];
  if (Slot::State state = slot.state.load(std::memory_order_acquire); state != Slot::ready) {
    if (state != Slot::unmade || !slot.state.compare_exchange_strong(state, Slot::unusable)) {
      return false;
    }
    const Line& row = lines_[plan_.row_level];
    slot.shuffle.reset(new (std::nothrow) RowShuffle);
    const Index origin = place < row.length ? 0 : row.last_inside;
    if (!slot.shuffle || !make_shuffle(place, origin, *slot.shuffle)) return false;
    slot.state.store(Slot::ready, std::memory_order_release);
  }
  if (plan_.row_level) {
    write(0, in, out, offsets, false, *slot.shuffle);
  } else {
    constexpr Index kOnlyRow = 0;
    slot.shuffle->write(in, &kOnlyRow, 1, out, *slot.shuffle, fill_row_);
  }
  return true;
}

void WindowTable::write(int level, const Byte* in, Byte* out, const Index* const* offsets,
                        bool is_fill, const RowShuffle& shuffle) const {
  const Line& line = lines_[level];
  if (level + 1 == plan_.row_level) {
    const Index* rows = is_fill ? all_fill_ : offsets[level];
    return shuffle.write(in, rows, line.length, out, shuffle, fill_row_);
  }
  for (Index at = 0; at < line.length; ++at) {
    const Index offset = offsets[level][at];
    write(level + 1, offset == kFill ? in : in + offset, out + at * line.out_stride, offsets,
          is_fill || offset == kFill, shuffle);
  }
}

}  // namespace tensorpad
