// Many windows of one shape on the endless extension of an array.
#pragma once

#include "pad.hpp"

namespace tensorpad {

// An axis along which the windows are counted. Along a batch axis they cut different inputs.
struct CountingAxis {
  Index length, in_stride, out_stride, fill_stride;
};

struct Windows {
  // Where one window lies, relative to the first.
  struct Offsets {
    Index in, out, fill;
  };

  Index count() const {
    Index windows = 1;
    for (int a = 0; a < counting_rank; ++a) windows *= counting[a].length;
    return windows;
  }

  Offsets offsets(Index window) const {
    Offsets found{};
    for (int a = counting_rank - 1; a >= 0; --a) {
      const Index at = a ? window % counting[a].length : window;
      if (a) window /= counting[a].length;
      found.in += at * counting[a].in_stride;
      found.out += at * counting[a].out_stride;
      found.fill += at * counting[a].fill_stride;
    }
    return found;
  }

  // The pad that gives the first window, if that starts at 0.
  Job job;
  int counting_rank;
  CountingAxis counting[kMaxRank];
  // Each window has `columns` starts, for these axes of the job.
  int columns;
  int axes[kMaxRank];
  const Index* starts;
};

// Writes all windows on at most `max_threads` threads; 0 stands for thread_limit().
void cut_windows(const Windows& windows, int max_threads = 0) noexcept;

// The transpose: adds each window to the elements that it read, and so writes to the job's input.
// They are aligned floats or doubles. Any number of threads gives the same bits.
void add_windows(const Windows& windows, int max_threads = 0) noexcept;

}  // namespace tensorpad
