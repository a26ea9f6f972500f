// Chooses the methods by which a plan's rows are written. All choices are made in one constructor.
#pragma once

#include "row_frame.hpp"
#include "row_program.hpp"
#include "tile_table.hpp"

namespace tensorpad {

struct Strategy {
  // Uses only the row program, which handles every plan and costs almost nothing to set up.
  Strategy(const Plan& plan, const Kernels& kernels, bool streaming = false)
      : plan(plan),
        kernels(kernels),
        streaming(streaming),
        whole_row(plan, kernels, 0, plan.row().length, streaming) {}

  // Picks the fastest methods for an output of `bytes`. If the output is part of a batch,
  // `whole_bytes` is the size of that batch.
  Strategy(const Plan& plan, const Kernels& kernels, Index bytes, Index whole_bytes);

  const Plan& plan;
  const Kernels& kernels;
  const bool streaming;

  // At each level, the walker uses the first of these methods that is set and applies there.
  const TileTable* table = nullptr;  // small planes or short rows, as whole vectors of shuffles
  std::optional<Stripes> tiles;      // lets `table` write whole volumes in one call
  std::optional<Frame> frame;        // writes one whole row at a time
  std::optional<Stripes> rows;       // lets `frame` write whole planes in one loop
  Index planes_at_once = 0;          // if over 1, writes the same row of this many planes together
  RowProgram whole_row;              // applies one segment at a time to a block of rows
};

}  // namespace tensorpad
