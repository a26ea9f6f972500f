// The byte mover's interface. It knows bytes and strides, not dtypes or frameworks.
#pragma once

#include "axis_map.hpp"
#include "tuning.hpp"

namespace tensorpad {

constexpr int kMaxRank = 64;  // NumPy's

// Strides are in bytes, and may be negative or, except in the output, zero.
struct Axis {
  AxisMap map;
  Index in_stride, out_stride;
  Index fill_stride;    // for a fill that varies along this axis, which is then not padded
  const Byte* fill[2];  // one element before and after the data; null leaves the output as it is
};

// Where axes meet, the corner has the fill of the later one. Input and output must not overlap,
// except that the input may be exactly the output's interior: then only the border is written.
struct Job {
  const Byte* in;
  Byte* out;
  Index element;  // bytes
  int rank;
  Axis axes[kMaxRank];
  Index whole_bytes = 0;  // of the batch that the output is a part of, if it is

  Index out_bytes() const {
    for (int a = 0; a < rank; ++a) {
      if (!axes[a].map.length()) return 0;
    }
    Index bytes = element;
    for (int a = 0; a < rank; ++a) bytes *= axes[a].map.length();
    return bytes;
  }
};

// Writes the output on at most `max_threads` threads; 0 stands for thread_limit().
void pad(const Job& job, int max_threads = 0) noexcept;

}  // namespace tensorpad
