#include "strategy.hpp"

#include <iterator>

namespace tensorpad {
namespace {

using namespace tuning;

// The largest table, in bytes of output, that saves more than its making costs.
Index table_budget(const Plan& plan, Index bytes, Index passes_per_row) {
  const Level& height = plan.levels[plan.row_level - 1];
  const Index rows = std::min<Index>(bytes / height.slab, 1 << 30);
  const Index saved = rows / height.length * kPlaneCost + rows * passes_per_row;
  return std::min((saved - kTableCost) / 2, bytes / kOutputsPerTable);
}

// The runs of a level that has one outside it, if they are few and any fill is one word.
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
  const bool may_frame = bytes / kMinFramedRows >= row_bytes &&
                         row_bytes < (streaming ? kMinStreamedRowBytes : kMinLibraryCopyBytes);
  const bool prefers_frame = may_frame && row_bytes >= kMaxTabledRowVectors * vector;
  if (prefers_frame) frame = find_frame(plan, kernels);
  if (!frame) {
    // A table of rows pays only if a row is shorter than the stores of its segments.
    const Index passes = std::min(whole_row.passes(), Shuffles::kMaxBytes);
    const bool has_short_rows = row_bytes < passes * vector;
    table = TileTable::build(*this, table_budget(plan, bytes, has_short_rows ? passes : 0),
                             has_short_rows);
  }
  const bool has_tabled_planes = table && table->level + 1 < plan.row_level;
  if (may_frame && !prefers_frame && !has_tabled_planes) frame = find_frame(plan, kernels);
  if (table && table->is_single()) tiles = find_stripes(plan, table->level);
  if (frame && !table) rows = find_stripes(plan, plan.row_level - 1);
}

}  // namespace tensorpad
