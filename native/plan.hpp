// A simplified job: its axes are sorted into memory order, and merged where possible.
#pragma once

#include "pad.hpp"

namespace tensorpad {

// An axis of the plan. Its map's offset is 0, because the plan adds it to `in`. The last level is
// the row, which is always contiguous in the output.
struct Level : Axis {
  Index length;        // of the output
  Index slab;          // output bytes per index
  int priority;        // the axis's number in the job; a corner gets the fill of the higher one
  int inner_priority;  // the highest `priority` of the inner levels that use a fill, or -1
};

struct Plan {
  explicit Plan(const Job& job);

  const Level& row() const { return levels[row_level]; }
  // Whether the fill varies along `level`, or along one outside it.
  bool fill_varies(int level) const {
    return std::any_of(levels, levels + level + 1, [](const Level& l) { return l.fill_stride; });
  }

  const Byte* in;
  Byte* out;
  Index element;    // bytes, including trailing unpadded axes: an RGB pixel is one element
  Index fill_unit;  // the fill of an element is this many bytes, repeated
  int row_level;
  int dense_level;  // from this level inwards the output is contiguous, and all of it is written
  int solid_level;  // like `dense_level`, and the fill also does not vary along those levels
  bool one_fill;    // whether all borders have the same fill
  bool in_place;
  Level levels[kMaxRank + 1];

 private:
  void add_in_memory_order(const Job& job);
  void merge_unpadded();
  void fold_into_element();
  void shorten_fill_unit();
  void find_blocks();

  int count_ = 0;
};

}  // namespace tensorpad
