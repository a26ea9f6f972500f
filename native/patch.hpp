// Gradients are summed patch by patch. A patch is a block of outputs that is one run on each axis.
#pragma once

#include "pad.hpp"

namespace tensorpad {

constexpr Index kShortLoop = 4;

struct Loop {
  Index count, target_step, source_step;
};

// Calls `operation(target, source)` in `depth` nested loops. `depth` must be at least 2.
template <class Target, class Source, class Operation>
void run_loops(const Loop* loops, int depth, Target* target, const Source* source,
               Operation operation) {
  const Loop outer = loops[0], inner = loops[1];
  for (Index at = 0; at < outer.count; ++at) {
    Target* to = target + at * outer.target_step;
    const Source* from = source + at * outer.source_step;
    if (depth > 2) {
      run_loops(loops + 1, depth - 1, to, from, operation);
    } else if (inner.target_step == 1 && inner.source_step == 1) {
      for (Index i = 0; i < inner.count; ++i) operation(to[i], from[i]);
    } else if (inner.target_step == -1 && inner.source_step == 1) {
      for (Index i = 0; i < inner.count; ++i) operation(to[-i], from[i]);
    } else if (inner.target_step == 0) {
      Target sum = *to;
      for (Index i = 0; i < inner.count; ++i) operation(sum, from[i * inner.source_step]);
      *to = sum;
    } else {
      for (Index i = 0; i < inner.count; ++i) {
        operation(to[i * inner.target_step], from[i * inner.source_step]);
      }
    }
  }
}

// The patch's start offsets in the sums and in the upstream gradient, and one loop per axis.
struct Patch {
  Index target, source;
  Loop loops[kMaxRank];
};

// Applies `operation` to each element of the patch. With `in_box`, the source has the target's
// layout and is indexed like it, and each target element is visited once.
template <class Target, class Source, class Operation>
void apply(const Patch& patch, int rank, bool in_box, Target* target, const Source* source,
           Operation operation) {
  Loop loops[kMaxRank + 2];
  loops[0] = loops[1] = {1, 0, 0};
  int end = 2;
  for (int a = 0; a < rank; ++a) {
    const Loop& loop = patch.loops[a];
    if (loop.count == 1 || (in_box && !loop.target_step)) continue;
    loops[end++] = in_box ? Loop{loop.count, loop.target_step, loop.target_step} : loop;
  }
  // Make the longer loop the inner one. Do not swap if the outer loop adds to a single element,
  // since that could change the order of its sum.
  Loop &inner = loops[end - 1], &outer = loops[end - 2];
  if (inner.count < kShortLoop && outer.count > inner.count && outer.target_step) {
    std::swap(inner, outer);
  }
  const int depth = std::max(end - 2, 2);
  run_loops(loops + end - depth, depth, target + patch.target,
            source + (in_box ? patch.target : patch.source), operation);
}

}  // namespace tensorpad
