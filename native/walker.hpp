// Walks the output in memory order, and hands whole runs of rows to the kernels.
#pragma once

#include "kernels.hpp"
#include "plan.hpp"
#include "row_program.hpp"

namespace tensorpad {

struct TileTable;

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
  Walker(const Plan& plan, const Kernels& kernels, bool streaming)
      : plan_(plan),
        kernels_(kernels),
        streaming_(streaming),
        whole_row_(plan, kernels, 0, plan.row().length, streaming) {}

  const RowProgram& whole_row() const { return whole_row_; }
  void use(const TileTable* table) { table_ = table; }
  void use(const Frame* frame) { whole_row_.use(frame); }

  // Writes the indices from `begin` to `end` of `level`, and all that lies inside them.
  void write(int level, const Cursor& cursor, Index begin, Index end) const;
  // The same for a range of the indices of the levels from `level` to `split`, taken as one.
  void write_flat(int level, int split, const Cursor& cursor, Index begin, Index end) const;
  // Writes `count` indices of `level` whose inputs lie `in_stride` bytes apart.
  void write_run(int level, const Cursor& cursor, Index in_stride, Index count) const;

 private:
  bool is_one_value(int level, const Cursor& cursor) const;
  bool try_write_across_planes(int level, const Cursor& cursor, const Rows& planes) const;
  void write_border(int level, const Cursor& cursor, Index count) const;

  const Plan& plan_;
  const Kernels& kernels_;
  const bool streaming_;
  RowProgram whole_row_;
  const TileTable* table_ = nullptr;
};

}  // namespace tensorpad
