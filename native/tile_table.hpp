// Short rows and small planes, written as whole vectors through a table of byte shuffles.
#pragma once

#include <memory>

#include "kernels.hpp"
#include "plan.hpp"

namespace tensorpad {

struct Strategy;

// A tile is all that lies inside one index of `level`. The table pads `tiles` neighbours at once.
struct TileTable {
  int level;
  Index tiles;
  Index in_stride;  // between those neighbours
  Index lowest;     // their lowest input byte, relative to the first element
  Index in_bytes;   // from there to the end of the highest
  Shuffles shuffles;

  // The table for the largest tile within `budget` bytes of output, or null if there is none. A
  // single row counts as a tile only with `of_rows`. It is learnt from what `plain` writes.
  // It lasts until the thread asks for another, since a loop mostly pads one shape again and again.
  static const TileTable* find(const Strategy& plain, Index budget, bool of_rows);

  // Whether it takes one tile at a time, straight from the input.
  bool is_single() const { return tiles == 1 && in_bytes == shuffles.in_bytes; }
  // Writes a run of the level outside, each index of which has these stripes. It must be single.
  void write_striped(const Kernels& kernels, const Rows& run, const Stripes& stripes) const {
    kernels.shuffle(run.shifted(lowest, 0), stripes, shuffles);
  }

  // False, with nothing written, if the tiles are too few or not neighbours.
  bool try_write(const Kernels& kernels, const Rows& run) const;

 private:
  static std::unique_ptr<TileTable> build(const Strategy& plain, Index budget, bool of_rows);
  void write_groups(const Kernels& kernels, const Rows& groups) const;
};

}  // namespace tensorpad
