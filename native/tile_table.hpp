// Short rows and small planes, written as whole vectors through a table of byte shuffles.
#pragma once

#include <memory>

#include "kernels.hpp"
#include "plan.hpp"

namespace tensorpad {

struct Strategy;

// A tile is the output under one index of `level`, such as one plane. The table pads a group of
// `tiles` adjacent tiles at once.
struct TileTable {
  int level;
  Index tiles;
  Index in_stride;  // input bytes from one tile to the next
  Index lowest;     // the group's lowest input byte, relative to its first element
  Index in_bytes;   // the length of the group's input, from `lowest` on
  Shuffles shuffles;

  // The table for the largest tile of at most `budget` output bytes, or null if there is none. A
  // single row counts as a tile only with `of_rows`. The table is built by observing what `plain`
  // writes. Each thread caches its last table, since loops tend to pad one shape repeatedly. The
  // pointer is valid until this thread's next call.
  static const TileTable* find(const Strategy& plain, Index budget, bool of_rows);

  // Whether a group is one tile, and its input is long enough to be loaded without staging.
  bool is_single() const { return tiles == 1 && in_bytes == shuffles.in_bytes; }
  // Writes a run of the next level outwards. Each of its indices consists of `stripes` of tiles.
  // Requires `is_single()`.
  void write_striped(const Kernels& kernels, const Rows& run, const Stripes& stripes) const {
    kernels.shuffle(run.shifted(lowest, 0), stripes, shuffles);
  }

  // Writes a run of tiles. False, with nothing written, if the run is shorter than a group or has
  // another stride.
  bool try_write(const Kernels& kernels, const Rows& run) const;

 private:
  static std::unique_ptr<TileTable> build(const Strategy& plain, Index budget, bool of_rows);
  void write_groups(const Kernels& kernels, const Rows& groups) const;
};

}  // namespace tensorpad
