#include "row_frame.hpp"

namespace tensorpad {
namespace {

constexpr Index kPiece = Piece::kBytes;

Index pieces_for(Index bytes) { return (bytes + kPiece - 1) / kPiece; }

// Adds the piece that is stored at byte `out` of the row.
bool add_piece(Frame& frame, const Plan& plan, Index out) {
  const Level& row = plan.row();
  Index sources[kPiece], index = out / plan.element, byte = out % plan.element;
  Byte fills[kPiece];
  for (Index at = 0; at < kPiece; ++index, byte = 0) {
    const Run run = row.map.run_at(index, 1);
    const Byte* fill = row.fill[index >= row.map.before];
    if (run.is_fill() && !fill) return false;
    for (; byte < plan.element && at < kPiece; ++byte, ++at) {
      sources[at] = run.is_fill() ? Piece::kFill : run.start * plan.element + byte;
      fills[at] = run.is_fill() ? fill[byte < plan.fill_unit ? byte : byte % plan.fill_unit] : 0;
    }
  }
  assert(frame.count < Frame::kMaxPieces);
  const Index last = row.map.size * plan.element - kPiece;
  const int places = frame.pieces[frame.count++].set(sources, fills, last);
  frame.needs_both |= places > 1;
  return places <= 2;
}

}  // namespace

std::optional<Frame> find_frame(const Plan& plan, const Kernels& kernels) {
  const Level& row = plan.row();
  const AxisMap& map = row.map;
  const Index element = plan.element, bytes = row.length * element;
  if (!kernels.framer || !plan.row_level || row.in_stride != element || bytes < kPiece ||
      map.size * element < kPiece || (map.uses_fill() && plan.fill_varies(plan.row_level))) {
    return {};
  }
  // The body is the part that is a plain copy. Pieces cover the rest, from each end inwards.
  const Index body = std::clamp<Index>(map.before, 0, row.length) * element;
  const Index body_end = bytes - std::clamp<Index>(map.after, 0, row.length) * element;
  Index head = std::max<Index>(pieces_for(body), 1), tail = pieces_for(bytes - body_end);
  const bool copies = map.span() == map.size && body_end - body >= kernels.vector_bytes &&
                      pieces_for(bytes) > head + tail + 1;
  if (!copies) {
    tail = bytes > kPiece;
    head = pieces_for(bytes) - tail;
  }
  if (head + tail > Frame::kMaxPieces) return {};

  Frame frame{};
  frame.row_bytes = bytes;
  if (copies) {
    frame.out = std::min(head * kPiece, body_end - kernels.vector_bytes);
    frame.bytes = std::max(bytes - tail * kPiece - frame.out, kernels.vector_bytes);
    frame.in = frame.out - map.before * element;
  }
  const bool is_plain = frame.bytes < tuning::kMinAlignedVectors * kernels.vector_bytes &&
                        !need_prefetching(bytes, plan.levels[plan.row_level - 1].in_stride);
  frame.middle = !is_plain ? Frame::Middle::any
                 : copies  ? Frame::Middle::few_vectors
                           : Frame::Middle::none;
  frame.head = int(head);
  for (Index p = 0; p < head + tail; ++p) {
    const Index out = p < head ? p * kPiece : bytes - (head + tail - p) * kPiece;
    if (!add_piece(frame, plan, out)) return {};
  }
  frame.write = kernels.framer(frame);
  return frame;
}

}  // namespace tensorpad
