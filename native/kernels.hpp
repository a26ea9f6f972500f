// The loops that move bytes, chosen at run time for the CPU. None touches a byte outside its rows.
#pragma once

#include <cstdlib>

#include "axis_map.hpp"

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

// Asks for the cache lines of some bytes, which need not exist.
inline void prefetch(const Byte* in, Index bytes) {
#ifdef __GNUC__
  for (Index at = 0; at < bytes - 1; at += 64) __builtin_prefetch(in + at);
  __builtin_prefetch(in + bytes - 1);
#endif
}

constexpr Index kMinLibraryCopyBytes = 8192;  // from here on memcpy beats a loop of vectors
constexpr Byte kSkip = 0x80;  // a shuffle's index that picks nothing, in every instruction set

// A row as a copy of at least a vector, between borders that are a few shuffles. The pieces go from
// the row's ends inwards, so what each spills is overwritten by the next or by the copy.
struct Frame {
  static constexpr int kPieceBytes = 16, kMaxPieces = 6;

  struct Piece {
    Index in, out;
    Byte index[kPieceBytes], fill[kPieceBytes];  // the fill is zero where the index picks
  };

  Index in, out, bytes;  // of the copy
  int before, count;     // the pieces that precede it, and all of them
  Piece pieces[kMaxPieces];
};

// A block of output as byte shuffles of a contiguous block of input.
struct Shuffles {
  static constexpr Index kMaxBytes = 8192;  // of either block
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
  static constexpr int kPieceBytes = 16, kMaxPieces = 8, kMaxBytes = kPieceBytes * kMaxPieces;
  static constexpr Index kFill = INT64_MAX;  // in place of an input's offset

  // It picks from two places, since a wrapped row has a seam.
  struct Piece {
    Index in[2];
    Byte index[2][kPieceBytes], fill[kPieceBytes];  // the fill is zero where an index picks
  };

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
  void (*shuffle)(const Rows& blocks, const Shuffles& shuffles);
  void (*copy_framed)(const Rows& rows, const Frame& frame);
  RowShuffle::Write (*shuffler)(const RowShuffle& shuffle);  // the loop that suits it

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
