#include "strategy.hpp"

#include <iterator>

namespace tensorpad {
namespace {

using namespace tuning;

// The size of the largest table, in output bytes, that saves about twice what it costs to build.
Index table_budget(const Plan& plan, Index bytes, Index per_plane, Index per_row) {
  const Level& height = plan.levels[plan.row_level - 1];
  const Index rows = std::min<Index>(bytes / height.slab, 1 << 30);
  const Index saved = rows / height.length * per_plane + rows * per_row;
  return std::min((saved - kTableCost) / 2, bytes / kOutputsPerTable);
}

// A level's runs as stripes. There are none for the outermost level, for a level with too many
// runs, or if the fill is not a single value of 1, 2, 4 or 8 bytes.
std::optional<Stripes> find_stripes(const Plan& plan, int at_level) {
  const Level& level = plan.levels[at_level];
  const bool has_plain_fill = plan.one_fill && !plan.fill_varies(plan.row_level) &&
                              plan.solid_level <= at_level && is_word(plan.fill_unit);
  if (!at_level || (level.map.uses_fill() && !has_plain_fill)) return {};
  Stripes stripes{level.out_stride, plan.fill_unit};
  for (Index at = 0; at < level.length;) {
    if (stripes.count == int(std::size(stripes.list))) return {};
    const Run run = level.map.run_at(at, level.length - at);
    const Byte* fill = run.is_fill() ? level.fill[0] : nullptr;
    stripes.list[stripes.count++] = {run.start * level.in_stride, run.step * level.in_stride,
                                     run.length, fill};
    at += run.length;
  }
  return stripes;
}

}  // namespace

Strategy::Strategy(const Plan& plan, const Kernels& kernels, Index bytes, Index whole_bytes)
    : Strategy(
          plan, kernels,
          kernels.fence && !plan.in_place && std::max(bytes, whole_bytes) >= kMinStreamedBytes) {
  if (!plan.row_level) return;
  if (plan.row_level > 1 && plan.one_fill && plan.solid_level <= plan.row_level) {
    planes_at_once = kBlockBytes / plan.levels[plan.row_level - 2].slab;
  }
  if (!kernels.shuffle || plan.in_place) return;

  const Index row_bytes = plan.levels[plan.row_level - 1].slab, vector = kernels.vector_bytes;
  const Index longest_framed = streaming ? kMinStreamedRowBytes : kMinLibraryCopyBytes;
  const Index passes = std::min(whole_row.passes(), Shuffles::kMaxBytes);
  if (passes > 1 && bytes / row_bytes >= kMinFramedRows && row_bytes < longest_framed) {
    frame = find_frame(plan, kernels);
    if (frame) rows = find_stripes(plan, plan.row_level - 1);
  }
  if (frame && row_bytes >= frame->count * kTabledVectorsPerPiece * vector) return;

  // The row program makes one pass over a row per segment, and a table saves those passes. If a
  // frame is available, the table saves less.
  const bool has_short_rows = row_bytes < (rows ? 1 : passes) * vector;
  const Index per_row = rows ? kPieceCost * frame->count : has_short_rows ? passes : 0;
  const Index budget = table_budget(plan, bytes, rows ? kStripedPlaneCost : kPlaneCost, per_row);
  table = TileTable::find(*this, budget, has_short_rows);
  if (!table) return;
  rows.reset();
  if (table->is_single()) tiles = find_stripes(plan, table->level);
}

}  // namespace tensorpad
