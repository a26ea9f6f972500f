// Pads ragged items into one array. It repeats the rules of tensorpad/core/batch_plan.py.
#pragma once

#include <vector>

#include "pad.hpp"

namespace tensorpad {

// The values 0, 1 and 2 are how many halves of the padding, or of the cut, go before the data.
enum class Align { start, center, end };

struct BatchAxis {
  static constexpr Index kLongest = -1;

  Mode mode;
  Align align, keep;
  Index length, multiple;  // `multiple` applies only if `length` is kLongest
  bool in_mask;
  Index fill_stride;
};

// An output array. Its first axis is the batch axis.
struct Block {
  Byte* data = nullptr;
  Index strides[kMaxRank];
  bool is_foreign = false;  // allocated by the caller, so it may be untouched shared memory
};

class Batch {
 public:
  // Adds the input of `job` as an item. False if its rank or element size differs from the first
  // item's.
  bool add(const Job& job);
  void reserve(Index items, int item_rank) {
    data_.reserve(items);
    extents_.reserve(items * item_rank);
  }
  // Decides the output length of each axis. False if the size overflows, if some item cannot be
  // padded to it, or if the fill varies along a padded axis.
  bool settle(bool crop);

  Index count() const { return Index(data_.size()); }
  Index size_of(Index item, int axis) const { return extents_[item * rank + axis].size; }
  AxisMap map_of(Index item, int axis) const;

  // Set `out` before calling these, and `mask` if one is wanted.
  Index out_bytes() const { return count() * item_bytes(); }
  // Whether any item's address range intersects that of `out`.
  bool may_overlap() const;
  void prepare();
  void write(int max_threads) const noexcept;
  // Writes one item, reading it from `data` instead of the address that was added.
  void write_item(Index item, const Byte* data, int max_threads) const noexcept;

  int rank = 0;
  Index element = 0;
  BatchAxis axes[kMaxRank];
  // The fills of constant and empty mode, laid out alike.
  const Byte *fill = nullptr, *zeros = nullptr;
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
  // One output item of pure fill, to copy borders from. Only small items have it.
  std::vector<Byte> blank_;
};

}  // namespace tensorpad
