// Sixteen bytes of a row as a byte shuffle.
#pragma once

#include "axis_map.hpp"

namespace tensorpad {

constexpr Byte kSkip = 0x80;  // a shuffle's index that picks nothing, in every instruction set

// It picks from two places of the input, since a wrapped row has a seam.
struct Piece {
  static constexpr int kBytes = 16;
  static constexpr Index kFill = INT64_MAX;  // in place of an input's offset

  // Sets the piece from each byte's input offset, or else its byte of `fills`. No place lies after
  // `last`. Returns how many places it needs, which is too many if it is more than two.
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
