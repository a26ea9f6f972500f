// Ragged items padded into one block. It restates tensorpad/core/batch_plan.py.
#pragma once

#include <vector>

#include "pad.hpp"

namespace tensorpad {

// Each value is the number of halves of the padding, or of the cut, that go before the data.
enum class Align { start, center, end };

struct BatchAxis {
  static constexpr Index kLongest = -1;

  Mode mode;
  Align align, keep;
  Index length, multiple;  // `multiple` rounds only a length of kLongest
  bool in_mask;
  Index fill_stride;
};

// An array that is written to. Its first axis counts the items.
struct Block {
  Byte* data = nullptr;
  Index strides[kMaxRank];
  bool is_foreign = false;  // made elsewhere, perhaps just now and in shared memory
};

class Batch {
 public:
  // Adds the input of `job`. False if its rank or element is not the first one's.
  bool add(const Job& job);
  void reserve(Index items, int item_rank) {
    data_.reserve(items);
    extents_.reserve(items * item_rank);
  }
  // Decides the lengths. False if they overflow, if some item has no result, or if the fill
  // varies along a padded axis.
  bool settle(bool crop);

  Index count() const { return Index(data_.size()); }
  Index size_of(Index item, int axis) const { return extents_[item * rank + axis].size; }
  AxisMap map_of(Index item, int axis) const;

  // These need `out`, and `mask` if there is to be one.
  Index out_bytes() const { return count() * item_bytes(); }
  // Whether some item lies between the first and the last byte of `out`.
  bool may_overlap() const;
  void prepare();
  void write(int max_threads) const noexcept;
  // One item, from `data` in place of what was added.
  void write_item(Index item, const Byte* data, int max_threads) const noexcept;

  int rank = 0;
  Index element = 0;
  BatchAxis axes[kMaxRank];
  const Byte *fill = nullptr, *zeros = nullptr;  // for constant and empty mode, of one shape
  Block out, mask;

 private:
  struct Extent {
    Index size, stride;
  };

  Index item_bytes() const;
  bool try_copy_item(Index item, const Byte* data) const;
  void pad_item(Index item, const Byte* data, int max_threads) const;
  void write_mask(Index item, int max_threads) const;

  std::vector<const Byte*> data_;
  std::vector<Extent> extents_;
  std::vector<Byte> blank_;  // an item of nothing but fill, if items are short sequences
};

}  // namespace tensorpad
