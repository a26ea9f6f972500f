// Walks the output in memory order, and hands whole runs of rows to the kernels.
#pragma once

#include "strategy.hpp"

namespace tensorpad {

// A place in the output, and what belongs there.
struct Cursor {
  const Byte* in;
  Byte* out;
  Index fill_offset = 0;
  int owner = -1;              // the priority of the axis whose border this is, or -1 within data
  const Byte* fill = nullptr;  // that border's

  bool in_border() const { return owner >= 0; }
};

class Walker {
 public:
  explicit Walker(const Strategy& strategy)
      : strategy_(strategy), plan_(strategy.plan), kernels_(strategy.kernels) {}

  // Writes the indices from `begin` to `end` of `level`, and all that lies inside them.
  void write(int level, const Cursor& cursor, Index begin, Index end) const;
  // The same for a range of the indices of the levels from `level` to `split`, taken as one.
  void write_flat(int level, int split, const Cursor& cursor, Index begin, Index end) const;
  // Writes `count` indices of `level` whose inputs lie `in_stride` bytes apart.
  void write_run(int level, const Cursor& cursor, Index in_stride, Index count) const;

 private:
  bool is_one_value(int level, const Cursor& cursor) const;
  bool try_write_data(int level, const Cursor& cursor, const Rows& run) const;
  void write_across_planes(int level, const Cursor& cursor, const Rows& planes) const;
  void write_border(int level, const Cursor& cursor, Index count) const;

  const Strategy& strategy_;
  const Plan& plan_;
  const Kernels& kernels_;
};

}  // namespace tensorpad
