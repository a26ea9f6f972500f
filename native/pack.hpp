// `tp.pack`: copies the rows of a padded batch that a mask selects, end to end.
#pragma once

#include <vector>

#include "pad.hpp"

namespace tensorpad {

class Packing {
 public:
  // `batch` is a job with no padding that describes the input, of rank 2 or more. `mask` has one
  // byte per position of the first two axes, in C order. A row is kept if its byte is not zero.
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
