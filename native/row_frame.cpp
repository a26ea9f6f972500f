#include "row_frame.hpp"

namespace tensorpad {
namespace {

constexpr Index kPiece = Frame::kPieceBytes;
constexpr Index kMinOutputBytes = 1 << 20;  // less stays in a core's own caches

// Adds the piece that is stored at `out` and gets the row's bytes from `begin` to `end` right.
bool add_piece(Frame& frame, const Plan& plan, Index out, Index begin, Index end) {
  if (frame.count == Frame::kMaxPieces) return false;
  const Level& row = plan.row();
  Frame::Piece& piece = frame.pieces[frame.count++];
  piece.in = (row.map.offset + row.map.size) * plan.element - kPiece;
  piece.out = out;
  Index sources[kPiece];
  std::fill_n(sources, kPiece, Run::kFill);
  for (Index at = begin; at < end; ++at) {
    const Index index = at / plan.element, byte = at % plan.element;
    const Run run = row.map.run_at(index, 1);
    if (!run.is_fill()) {
      sources[at - out] = run.start * plan.element + byte;
      piece.in = std::min(piece.in, sources[at - out]);
    } else if (const Byte* fill = row.fill[index >= row.map.before]) {
      piece.fill[at - out] = fill[byte % plan.fill_unit];
    } else {
      return false;
    }
  }
  for (Index at = 0; at < kPiece; ++at) {
    if (sources[at] - piece.in >= kPiece) return false;
    piece.index[at] = sources[at] == Run::kFill ? kSkip : Byte(sources[at] - piece.in);
  }
  return true;
}

bool fill_varies(const Plan& plan) {
  return std::any_of(plan.levels, plan.levels + plan.row_level + 1,
                     [](const Level& level) { return level.fill_stride; });
}

}  // namespace

std::optional<Frame> find_frame(const Plan& plan, const Kernels& kernels) {
  const Level& row = plan.row();
  const AxisMap& map = row.map;
  const Index element = plan.element;
  if (!kernels.copy_framed || plan.levels[0].length * plan.levels[0].slab < kMinOutputBytes ||
      plan.in_place || row.in_stride != element || map.span() > map.size ||
      (map.uses_fill() && fill_varies(plan))) {
    return {};
  }
  const Index first = std::max<Index>(map.before, 0);
  const Index last = row.length - std::max<Index>(map.after, 0);
  const Index bytes = std::max<Index>(last - first, 0) * element;
  if (bytes < kernels.vector_bytes || bytes >= kMinLibraryCopyBytes) return {};

  Frame frame{};
  frame.in = map.run_at(first, 1).start * element;
  frame.out = first * element;
  frame.bytes = bytes;
  const Index step = element < kPiece ? kPiece / element * element : kPiece;
  for (Index at = 0; at < frame.out; at += step) {
    if (!add_piece(frame, plan, at, at, std::min(at + step, frame.out))) return {};
  }
  frame.before = frame.count;
  for (Index at = row.length * element, stop = last * element; at > stop; at -= step) {
    if (!add_piece(frame, plan, at - kPiece, std::max(at - step, stop), at)) return {};
  }
  if (!frame.count) return {};
  return frame;
}

}  // namespace tensorpad
