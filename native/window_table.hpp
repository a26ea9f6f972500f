// Writes windows with short rows from precomputed tables. Walking their runs would take longer than
// copying their bytes, mostly because the branches depend on the starts and are mispredicted.
#pragma once

#include <atomic>
#include <memory>

#include "kernels.hpp"
#include "plan.hpp"

namespace tensorpad {

class WindowTable {
 public:
  // The table for windows of the plan's shape, or null if a table cannot write them.
  static std::unique_ptr<WindowTable> build(const Plan& plan, const Kernels& kernels);

  // Writes one window, given its start on each level. False if the table cannot write it, as when
  // it lies too far outside the input. Several threads may call this at the same time.
  bool try_write(const Byte* in, Byte* out, const Index* starts) const;

 private:
  // Precomputed input offsets along one level. They cover the windows that cross the start of the
  // input, and then those that cross its end. All windows that lie fully inside share one stretch
  // of offsets, and differ only in the input address to which these are added.
  struct Line {
    Index length, size, last_inside, in_stride, out_stride;
    Index* offsets;

    // Returns the index in `offsets` for a window at `start`, and moves `in` to the address that
    // those offsets are relative to.
    Index find(Index start, const Byte*& in) const {
      const Index origin = std::clamp<Index>(start, 0, last_inside);
      in += origin * in_stride;
      return length + (start - origin) + (start > origin ? length : 0);
    }
  };

  // The shuffle for one start position within the row. The first thread that needs it builds it.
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
  const Index* all_fill_;  // one Piece::kFill for each row of a plane
  Byte fill_row_[RowShuffle::kMaxBytes] = {};
};

}  // namespace tensorpad
