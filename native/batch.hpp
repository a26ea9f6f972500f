// Ragged items padded into one C-ordered block. It restates tensorpad/core/batches.py.
#pragma once

#include <vector>

#include "pad.hpp"

namespace tensorpad {

enum class Align { start, center, end };

struct BatchAxis {
  static constexpr Index kLongest = -1;

  Mode mode;
  Align align;
  Index length, multiple;  // `multiple` rounds only a length of kLongest
  bool in_mask;
  Index fill_stride;
};

class Batch {
 public:
  // Adds the input of `job`. False if its rank or element is not the first one's.
  bool add(const Job& job);
  // Decides the lengths. False if they overflow, if some item has no result, or if the fill
  // varies along a padded axis.
  bool settle(bool crop);

  Index count() const { return Index(data_.size()); }
  Index size_of(Index item, int axis) const { return extents_[item * rank + axis].size; }

  // These need `out`, and `mask` if there is to be one.
  Index out_bytes() const { return count() * item_bytes(); }
  void write(int max_threads) const noexcept;
  // One item, from `data` in place of what was added.
  void write_item(Index item, const Byte* data, int max_threads) const noexcept;

  int rank = 0;
  Index element = 0;
  BatchAxis axes[kMaxRank];
  const Byte *fill = nullptr, *zeros = nullptr;  // for constant and empty mode, of one shape
  Byte *out = nullptr, *mask = nullptr;

 private:
  struct Extent {
    Index size, stride;
  };

  AxisMap map_of(Index item, int axis) const;
  Index item_bytes() const;

  std::vector<const Byte*> data_;
  std::vector<Extent> extents_;
};

}  // namespace tensorpad
