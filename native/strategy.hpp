// How a plan's rows are written. One constructor does all the choosing between the ways.
#pragma once

#include "row_frame.hpp"
#include "row_program.hpp"
#include "tile_table.hpp"

namespace tensorpad {

struct Strategy {
  // The row program alone, which serves every plan and costs next to nothing to set up.
  Strategy(const Plan& plan, const Kernels& kernels, bool streaming = false)
      : plan(plan),
        kernels(kernels),
        streaming(streaming),
        whole_row(plan, kernels, 0, plan.row().length, streaming) {}

  // The fastest ways for an output of `bytes`, which may be a part of one of `whole_bytes`.
  Strategy(const Plan& plan, const Kernels& kernels, Index bytes, Index whole_bytes);

  const Plan& plan;
  const Kernels& kernels;
  const bool streaming;

  // The walker takes the first of these that is set and suits the level where it is.
  const TileTable* table = nullptr;  // small planes or short rows, as whole vectors of shuffles
  std::optional<Stripes> tiles;      // with these, the table writes whole volumes
  std::optional<Frame> frame;        // one row after the other
  std::optional<Stripes> rows;       // with these, it goes through whole planes
  Index planes_at_once = 0;          // the same row of that many small planes, as one run of rows
  RowProgram whole_row;              // one segment after the other, over a block of rows
};

}  // namespace tensorpad
