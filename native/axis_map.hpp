// The map from output indices to input indices along one axis. It repeats the rule of
// tensorpad/core/runs.py, and tests check that the two agree.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace tensorpad {

using Byte = unsigned char;
using Index = std::int64_t;

// Sizes and widths up to this can be added to each other without overflow.
constexpr Index kMaxExtent = Index{1} << 61;

enum class Mode { constant, edge, reflect, symmetric, wrap, empty };

// `length` outputs that read the inputs `start`, `start + step`, ..., or the fill.
struct Run {
  static constexpr Index kFill = -1;

  Index length, start, step;

  bool is_fill() const { return start == kFill; }

  // The range [first, end) of this run's outputs that read inputs in [low, high).
  std::pair<Index, Index> reading(Index low, Index high) const {
    if (!step) return {0, low <= start && start < high ? length : 0};
    return {std::max<Index>(step > 0 ? low - start : start - high + 1, 0),
            std::min(step > 0 ? high - start : start - low + 1, length)};
  }
};

// The pad of one axis. It uses the `size` input elements that start at `offset`, and adds `before`
// and `after` elements at the two ends. A negative width crops.
struct AxisMap {
  Index size, before, after;
  Mode mode;
  Index interior, offset;

  static AxisMap identity(Index size) { return {size, 0, 0, Mode::constant, 0, 0}; }

  bool has_fill_mode() const { return mode == Mode::constant || mode == Mode::empty; }
  bool is_identity() const { return !before && !after && span() == size; }
  bool uses_fill() const { return has_fill_mode() && (before > 0 || after > 0 || span() > size); }
  Index span() const { return size > 1 ? size + (size - 1) * interior : size; }
  Index length() const { return before + span() + after; }

  // The period with which the output repeats, or 0 if it is only a few runs at any width.
  Index period() const {
    if (size <= 1) return 0;
    if (mode == Mode::wrap) return size;
    if (mode == Mode::reflect) return 2 * size - 2;
    return mode == Mode::symmetric ? 2 * size : 0;
  }

  // Whether this is a valid pad of an axis of `extent` elements. All other code assumes that it is.
  bool is_valid_for(Index extent) const {
    const auto within = [](Index value, Index low) { return low <= value && value <= kMaxExtent; };
    if (!within(size, 0) || !within(offset, 0) || offset + size > extent) return false;
    if (!within(before, -kMaxExtent) || !within(after, -kMaxExtent)) return false;
    if (interior < 0 || (interior && mode != Mode::constant)) return false;
    if (interior && interior >= kMaxExtent / std::max<Index>(size, 1)) return false;
    return length() == 0 || (length() > 0 && (size > 0 || has_fill_mode()));
  }

  // The map for `crop_first`: negative widths cut the input, and only the rest is extended.
  AxisMap cropped_first() const {
    if (has_fill_mode()) return *this;
    const Index front = std::max<Index>(-before, 0), back = std::max<Index>(-after, 0);
    return {size - front - back, before + front, after + back, mode, 0, offset + front};
  }

  // The map of a window with this map's length, whose first output is at input position `start`.
  // That position may be any distance outside the input.
  AxisMap starting_at(Index start) const {
    const Index outputs = before + size + after;
    if (start < -outputs || start > size) {
      start = period() ? start % period() : std::clamp(start, -outputs, size);
    }
    return {size, -start, start + outputs - size, mode, 0, 0};
  }

  // The longest run, of at most `most` outputs, that begins at output `index`.
  Run run_at(Index index, Index most) const {
    const Index position = index - before;
    if (const Index turn = period()) {
      Index phase = position < 0 ? position + turn : position;
      if (phase < 0 || phase >= turn) phase = (position % turn + turn) % turn;
      if (phase < size) return {std::min(size - phase, most), offset + phase, 1};
      return {std::min(turn - phase, most), offset + turn - phase - (mode == Mode::symmetric), -1};
    }
    const bool fills = has_fill_mode();
    if (position < 0) return {std::min(-position, most), fills ? Run::kFill : offset, 0};
    if (position >= span()) return {most, fills ? Run::kFill : offset + size - 1, 0};
    if (!interior) return {std::min(size - position, most), offset + position, 1};
    if (const Index gap = position % (interior + 1)) {
      return {std::min(interior + 1 - gap, most), Run::kFill, 0};
    }
    return {1, offset + position / (interior + 1), 1};
  }
};

}  // namespace tensorpad
