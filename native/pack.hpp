// The way back from a padded batch: the rows that a mask marks, laid end to end.
#pragma once

#include <vector>

#include "pad.hpp"

namespace tensorpad {

class Packing {
 public:
  // `batch` copies an array of rank 2 or more. `mask` has a byte for each place on the first two
  // axes, in C order, which is not zero for a row to keep.
  Packing(const Job& batch, const Byte* mask);

  // Where each item's rows begin in the result, and where the last one's end.
  const std::vector<Index>& offsets() const { return offsets_; }
  Index out_bytes() const { return offsets_.back() * row_bytes_; }
  // Writes the rows in C order.
  void write(Byte* out, int max_threads) const noexcept;

 private:
  void write_item(Index item, Byte* out, int max_threads) const;
  void copy_rows(const Byte* in, Byte* out, Index count, int max_threads) const;

  const Job& batch_;
  const Byte* mask_;
  Index length_, row_bytes_;
  bool has_dense_rows_ = true;
  std::vector<Index> offsets_;
};

}  // namespace tensorpad
