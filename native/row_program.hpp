// The pad of a row as a few segments, each of which is applied to many rows at a time.
#pragma once

#include "kernels.hpp"
#include "plan.hpp"

namespace tensorpad {

// Fills `bytes` of each row with the `unit` bytes at its input.
void splat(const Kernels& kernels, const Rows& rows, Index unit, Index bytes, bool streaming);
// Extends the first `period` bytes of each output row to `bytes`.
void repeat(const Kernels& kernels, const Rows& rows, Index period, Index bytes);

// Returns the end of the first period if [begin, end) has so many periods that copying that one is
// faster. Otherwise returns `end`.
inline Index end_of_first_period(const AxisMap& map, Index begin, Index end) {
  const Index period = map.period();
  return period && (end - begin) / 3 > period ? begin + period : end;
}

class RowProgram {
 public:
  // The program for the output elements from `begin` to `end`.
  RowProgram(const Plan& plan, const Kernels& kernels, Index begin, Index end, bool streaming);

  // About how many times it goes over a block of rows.
  Index passes() const;

  // Pads `rows`. Row `i` reads its fill at the byte offset `fill_offset + i * fill_stride`.
  void run(const Rows& rows, Index fill_offset, Index fill_stride) const;

 private:
  enum class Kind { copy, reverse, pick, stride, edge, fill, repeat };

  struct Segment {
    Kind kind;
    Index in, out;  // byte offsets in the row; for `repeat`, `in` is the period
    Index count;    // elements
    Index in_step, out_step;
    const Byte* fill;
    Byte index[16];  // for `pick`
  };

  Segment& add(const Segment& segment);
  void add_runs(Index begin, Index end);
  void add_data(Index at, const Run& run);
  void add_spread_out(Index begin, Index end);
  void add_fill(Index begin, Index end, const Byte* fill);
  void apply(const Segment& segment, const Rows& rows) const;

  const Plan& plan_;
  const Kernels& kernels_;
  bool streaming_ = false;  // stays false if a segment reads or overwrites another's output
  int count_ = 0;
  Segment segments_[8];  // end_of_first_period leaves at most this many runs
};

}  // namespace tensorpad
