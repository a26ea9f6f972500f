// The gradient of a pad: each input element gets the sum of the outputs that read it.
#pragma once

#include "pad.hpp"

namespace tensorpad {

enum class Number { float16, bfloat16, float32, float64 };

struct GradientAxis {
  AxisMap map;            // of the forward pad
  Index extent;           // the input's length; with `crop_first` the map uses only a part
  Index upstream_stride;  // in numbers, not bytes
};

// The result is dense, with the last axis innermost. Complex data has an extra axis of length 2.
struct GradientJob {
  const Byte* upstream;
  Byte* result;
  Number number;
  int rank;
  GradientAxis axes[kMaxRank];
};

// The order of each sum depends on the maps alone, so any number of threads gives the same bits.
// Half types are summed in float32 and rounded once. False if there is no memory for that.
bool sum_gradient(const GradientJob& job, int max_threads = 0) noexcept;

}  // namespace tensorpad
