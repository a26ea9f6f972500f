// Walks the output in memory order, and hands whole runs of rows to the kernels.
#pragma once

#include "strategy.hpp"

namespace tensorpad {

// A position in the output, and the input or the fill that belongs there.
struct Cursor {
  const Byte* in;
  Byte* out;
  Index fill_offset = 0;
  int owner = -1;              // in a border, the priority of the axis whose fill applies; else -1
  const Byte* fill = nullptr;  // that axis's fill

  bool in_border() const { return owner >= 0; }
};

class Walker {
 public:
  explicit Walker(const Strategy& strategy)
      : strategy_(strategy), plan_(strategy.plan), kernels_(strategy.kernels) {}

  // Writes the indices [begin, end) of `level`, with all the levels inside it.
  void write(int level, const Cursor& cursor, Index begin, Index end) const;
  // Like `write`, but [begin, end) indexes the levels from `level` to `split` flattened into one.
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
