// The loops that move bytes, chosen at run time for the CPU. They never read or write outside the
// rows or blocks that they are given.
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

// Whether these are short rows that lie far apart, as in a small window of a large image. The
// hardware prefetcher does not predict the jumps between them.
inline bool need_prefetching(Index bytes, Index stride) {
  constexpr Index kTwoLines = 128;
  return bytes <= tuning::kMaxPrefetchedRowBytes && std::abs(stride) >= 2 * bytes + kTwoLines;
}

inline bool is_word(Index bytes) { return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8; }

// Prefetches a range of bytes. The addresses need not be valid.
inline void prefetch(const Byte* in, Index bytes) {
#ifdef __GNUC__
  for (Index at = 0; at < bytes - 1; at += 64) __builtin_prefetch(in + at);
  __builtin_prefetch(in + bytes - 1);
#endif
}

// The runs of one level, stored as a list. A kernel's loop can then repeat them for every index of
// the next level outwards, without returning to the walker.
struct Stripes {
  // One run: `count` consecutive outputs, from inputs that are `step` bytes apart or from the fill.
  struct Stripe {
    Index in, step, count;
    const Byte* fill;  // null for data
  };

  // Writes the fill stripes of all `blocks`. For each data stripe it calls `data(rows)` with the
  // rows of the first block only, and `data` handles the other blocks.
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

  Index pitch;      // bytes from one output index to the next
  Index fill_unit;  // 1, 2, 4 or 8 bytes
  int count;
  Stripe list[8];
};

// A padded row as a few pieces (16-byte shuffles). In a long row the pieces make the two ends, and
// the middle is a plain copy.
struct Frame {
  static constexpr int kMaxPieces = 8;

  enum class Middle { none, few_vectors, any };  // `any` also prefetches rows that lie far apart

  using Write = void (*)(const Rows& rows, const Frame& frame);

  Index in, out, bytes;  // of the middle; `bytes` is 0, or at least one vector
  Index row_bytes;
  int head, count;  // the number of pieces at the row's start, and in all
  Middle middle;
  bool needs_both;  // whether any piece loads from two places
  Write write;
  Piece pieces[kMaxPieces];
};

// A block of output as byte shuffles of a block of input, which may have gaps.
struct Shuffles {
  static constexpr Index kMaxBytes = 8192;  // of either block
  static constexpr int kStreams = 4;        // blocks that are written side by side
  static constexpr Index kMaxIndexBytes = 3 * kMaxBytes;
  static constexpr std::uint16_t kFill = 0xffff;

  // One load and shuffle, with one vector of `index`. `window` is the input offset that each lane
  // loads from. An output vector may take several steps, and `ends_vector` marks its last one.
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

  // Writes `count` adjacent output rows. Row `i` is read from `in + offsets[i]`, or is a copy of
  // `fill_row` if that offset is Piece::kFill.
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

  // The next six are null if the instruction set has no byte shuffle.
  //
  // Copies elements in reverse order, starting with the one at `in`. `element` must be at most 8,
  // and `bytes` at least 16.
  void (*reverse)(const Rows& rows, Index element, Index bytes);
  // Writes 2 to 16 bytes, chosen by `index` from the 16 at `in`.
  void (*pick)(const Rows& rows, const Byte* index, Index bytes);
  // Fills in `index` and `steps` from each output byte's input offset. False if they do not fit.
  bool (*compile)(Shuffles& shuffles, const std::uint16_t* sources);
  void (*shuffle)(const Rows& blocks, const Stripes& stripes, const Shuffles& shuffles);
  // Each returns the loop that is specialised for its argument.
  Frame::Write (*framer)(const Frame& frame);
  RowShuffle::Write (*shuffler)(const RowShuffle& shuffle);

  // These are null if there are no streaming stores. Such stores bypass the caches, and do not read
  // the output first. Other threads are sure to see them only after `fence`.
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
