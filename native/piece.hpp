// A piece: 16 bytes of an output row, made by a byte shuffle of the input.
#pragma once

#include "axis_map.hpp"

namespace tensorpad {

constexpr Byte kSkip = 0x80;  // a shuffle's index that picks nothing, in every instruction set

// A piece can load from two places in the input, because in wrap mode it may need both ends of a
// row.
struct Piece {
  static constexpr int kBytes = 16;
  static constexpr Index kFill = INT64_MAX;  // an input offset that means "use the fill"

  // `sources` has the input offset of each output byte. Where that is kFill, the byte comes from
  // `fills`. No load starts after the offset `last`. Returns the number of loads that the piece
  // needs. If that is more than 2, the piece cannot be used.
  int set(const Index* sources, const Byte* fills, Index last) {
    Index wanted[kBytes];
    for (int at = 0; at < kBytes; ++at) {
      wanted[at] = sources[at];
      fill[at] = sources[at] == kFill ? fills[at] : 0;
    }
    int places = 1;
    for (int place = 0; place < 2; ++place) {
      in[place] = std::min(*std::min_element(wanted, wanted + kBytes), last);
      for (int at = 0; at < kBytes; ++at) {
        const bool is_picked = wanted[at] < in[place] + kBytes;
        index[place][at] = is_picked ? Byte(wanted[at] - in[place]) : kSkip;
        wanted[at] = is_picked ? kFill : wanted[at];
      }
      places += std::count(wanted, wanted + kBytes, kFill) < kBytes;
    }
    return places;
  }

  Index in[2];
  Byte index[2][kBytes], fill[kBytes];  // the fill is zero where an index picks
};

}  // namespace tensorpad
