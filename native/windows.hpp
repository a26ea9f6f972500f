// Cuts many windows of one shape from an array. Parts outside the array are padded.
#pragma once

#include "pad.hpp"

namespace tensorpad {

// A leading axis of the result, which enumerates windows. `in_stride` is 0 unless it is a batch
// axis, along which each window is cut from a different input.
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

  // The pad that would give the first window if all its starts were 0.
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

// The gradient: adds each window to the elements that it was cut from. So it reads the job's output
// and writes its input. Elements must be aligned floats or doubles. The result has the same bits on
// any number of threads.
void add_windows(const Windows& windows, int max_threads = 0) noexcept;

}  // namespace tensorpad
