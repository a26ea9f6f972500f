// The kernel's interface. It knows bytes and strides, not dtypes or frameworks.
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
  const Byte* fill[2];  // the fill before and after the data; null leaves that border unwritten
};

// One pad. A corner between two axes gets the fill of the later axis. Input and output must not
// overlap, with one exception: if the input is exactly the output's interior, only the border is
// written.
struct Job {
  const Byte* in;
  Byte* out;
  Index element;  // bytes
  int rank;
  Axis axes[kMaxRank];
  Index whole_bytes = 0;  // if the output is part of a batch, the size of that batch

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
