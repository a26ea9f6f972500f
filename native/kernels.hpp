// The loops that move bytes, chosen at run time for the CPU. None writes a byte outside its rows,
// or reads one outside its rows or blocks.
#pragma once

#include <cassert>
#include <cstdlib>

#include "piece.hpp"
#include "tuning.hpp"

namespace tensorpad {

// Each kernel does one thing to many rows, so that it chooses its loop once for all of them.
struct Rows {
  const Byte* in;
  Index in_stride;
  Byte* out;
  Index out_stride;
  Index count;

  Rows shifted(Index in_bytes, Index out_bytes) const {
    return {in + in_bytes, in_stride, out + out_bytes, out_stride, count};
  }
};

// Whether these are short rows that lie far apart, as a window's do. The CPU does not foresee the
// jumps between them.
inline bool need_prefetching(Index bytes, Index stride) {
  constexpr Index kTwoLines = 128;
  return bytes <= tuning::kMaxPrefetchedRowBytes && std::abs(stride) >= 2 * bytes + kTwoLines;
}

inline bool is_word(Index bytes) { return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8; }

// Asks for the cache lines of some bytes, which need not exist.
inline void prefetch(const Byte* in, Index bytes) {
#ifdef __GNUC__
  for (Index at = 0; at < bytes - 1; at += 64) __builtin_prefetch(in + at);
  __builtin_prefetch(in + bytes - 1);
#endif
}

// The runs of one level, so that a kernel's loop can go through many of that level by itself.
struct Stripes {
  // Neighbours in the output: from inputs `step` bytes apart, or all fill.
  struct Stripe {
    Index in, step, count;
    const Byte* fill;  // null for data
  };

  // Calls `data(rows)` for each stripe of data in the first of `blocks`. It fills the others in
  // all.
  template <class Splat, class Data>
  void write(const Rows& blocks, Splat splat, Data data) const {
    Byte* out = blocks.out;
    for (const Stripe* stripe = list; stripe != list + count; out += stripe++->count * pitch) {
      if (stripe->fill) {
        splat({stripe->fill, 0, out, blocks.out_stride, blocks.count}, fill_unit,
              stripe->count * pitch);
      } else {
        data(Rows{blocks.in + stripe->in, stripe->step, out, pitch, stripe->count});
      }
    }
  }

  Index pitch;      // from one output to the next
  Index fill_unit;  // 1, 2, 4 or 8 bytes
  int count;
  Stripe list[8];
};

// A row as a few pieces, around a plain copy if it is long.
struct Frame {
  static constexpr int kMaxPieces = 8;

  enum class Middle { none, few_vectors, any };  // the last also serves rows that lie far apart

  using Write = void (*)(const Rows& rows, const Frame& frame);

  Index in, out, bytes;  // of the copy, which is nothing or at least a vector
  Index row_bytes;
  int head, count;  // the pieces from the start of the row, and with those up to its end
  Middle middle;
  bool needs_both;
  Write write;
  Piece pieces[kMaxPieces];
};

// A block of output as byte shuffles of a block of input, which may have gaps.
struct Shuffles {
  static constexpr Index kMaxBytes = 8192;  // of either block
  static constexpr int kStreams = 4;        // blocks that are written side by side
  static constexpr Index kMaxIndexBytes = 3 * kMaxBytes;
  static constexpr std::uint16_t kFill = 0xffff;

  // One vector of `index` picks bytes from a window of the input for each lane.
  struct Step {
    std::uint16_t window[2];
    std::uint16_t ends_vector;
  };

  Index in_bytes, out_bytes;
  alignas(64) Byte fill[kMaxBytes];  // zero where the output has data
  alignas(64) Byte index[kMaxIndexBytes];
  Step steps[kMaxIndexBytes / 16];
};

// A short row as byte shuffles of its input. The last piece ends where the row does.
struct RowShuffle {
  static constexpr int kMaxPieces = 8, kMaxBytes = Piece::kBytes * kMaxPieces;

  // Writes `count` adjacent rows, each from its offset from `in`, or as a copy of `fill_row`.
  using Write = void (*)(const Byte* in, const Index* offsets, Index count, Byte* out,
                         const RowShuffle& shuffle, const Byte* fill_row);

  Index bytes;
  bool needs_both;
  Write write;
  Piece pieces[kMaxPieces];
};

struct Kernels {
  const char* name;
  Index vector_bytes;

  void (*copy)(const Rows& rows, Index bytes);
  // Repeats each row's first `unit` bytes of input: 1, 2, 4 or 8.
  void (*splat)(const Rows& rows, Index unit, Index bytes);

  // Null without byte shuffles.
  // Reads backwards from the element at `in`. Needs elements of at most 8 bytes, and 16 bytes.
  void (*reverse)(const Rows& rows, Index element, Index bytes);
  // Writes 2 to 16 bytes, chosen by `index` from the 16 at `in`.
  void (*pick)(const Rows& rows, const Byte* index, Index bytes);
  // Fills in `index` and `steps` from each output byte's input offset. False if they do not fit.
  bool (*compile)(Shuffles& shuffles, const std::uint16_t* sources);
  void (*shuffle)(const Rows& blocks, const Stripes& stripes, const Shuffles& shuffles);
  // The loops that suit these.
  Frame::Write (*framer)(const Frame& frame);
  RowShuffle::Write (*shuffler)(const RowShuffle& shuffle);

  // Null without streaming stores, which write long rows past the caches without reading the
  // output first. Other threads see them after a fence.
  void (*stream_copy)(const Rows& rows, Index bytes);
  void (*stream_splat)(const Rows& rows, Index unit, Index bytes);
  void (*fence)();
};

// Each is null where the build or the CPU lacks it.
const Kernels* portable_kernels();
const Kernels* avx2_kernels();
const Kernels* avx512_kernels();
const Kernels* neon_kernels();

// The `rank`-th best set that this CPU runs, or null past the last.
const Kernels* supported_kernels(int rank);
const Kernels& active_kernels();
// False, with nothing changed, if the CPU does not run the set of that name.
bool select_kernels(const char* name);

}  // namespace tensorpad
