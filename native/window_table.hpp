// Windows with short rows, by look-ups alone. Walking their runs would cost more than their bytes,
// mostly in branches that depend on the starts.
#pragma once

#include <atomic>
#include <memory>

#include "kernels.hpp"
#include "plan.hpp"

namespace tensorpad {

class WindowTable {
 public:
  // The table for windows of the plan's shape, or null if it serves none.
  static std::unique_ptr<WindowTable> build(const Plan& plan, const Kernels& kernels);

  // Writes the window that has these starts on each level. False if it lies too far out for the
  // table. Threads may call it at once.
  bool try_write(const Byte* in, Byte* out, const Index* starts) const;

 private:
  // The input offsets along one level, for `length` positions on either side of each end. A window
  // that lies inside has the offsets of the first one that does, from another origin.
  struct Line {
    Index length, size, last_inside, in_stride, out_stride;
    Index* offsets;

    // Where a window's offsets begin. It moves `in` to their origin.
    Index find(Index start, const Byte*& in) const {
      const Index origin = std::clamp<Index>(start, 0, last_inside);
      in += origin * in_stride;
      return length + (start - origin) + (start > origin ? length : 0);
    }
  };

  // The shuffle for one start on the row. Whichever thread needs it first makes it.
  struct Slot {
    enum State { unmade, unusable, ready };

    std::atomic<State> state{unmade};
    std::unique_ptr<RowShuffle> shuffle;
  };

  WindowTable(const Plan& plan, const Kernels& kernels) : plan_(plan), kernels_(kernels) {}

  bool make_shuffle(Index place, Index origin, RowShuffle& shuffle) const;
  void write(int level, const Byte* in, Byte* out, const Index* const* offsets, bool is_fill,
             const RowShuffle& shuffle) const;

  const Plan& plan_;
  const Kernels& kernels_;
  Line lines_[kMaxRank + 1];
  std::unique_ptr<Index[]> offsets_;
  std::unique_ptr<Slot[]> slots_;
  const Index* all_fill_;  // as long as a plane is high
  Byte fill_row_[RowShuffle::kMaxBytes] = {};
};

}  // namespace tensorpad
