// Short rows and small planes, written as whole vectors through a table of byte shuffles.
#pragma once

#include <memory>

#include "kernels.hpp"
#include "plan.hpp"

namespace tensorpad {

class Walker;

// A tile is all that lies inside one index of `level`. The table pads `tiles` neighbours at once.
struct TileTable {
  int level;
  Index tiles;
  Index in_stride;  // between those neighbours
  Index lowest;     // their lowest input byte, relative to the first element
  Index in_bytes;   // of all of them
  Shuffles shuffles;

  // Null where rows are long, or so few that a table would cost more than it saves.
  static std::unique_ptr<TileTable> build(const Plan& plan, const Kernels& kernels,
                                          const Walker& walker);

  // False, with nothing written, if the tiles are too few or not neighbours.
  bool try_write(const Kernels& kernels, const Rows& run) const;

 private:
  void write_groups(const Kernels& kernels, const Rows& groups) const;
};

}  // namespace tensorpad
