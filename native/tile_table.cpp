#include "tile_table.hpp"

#include <cstdlib>
#include <new>

#include "walker.hpp"

namespace tensorpad {
extern Index tune[8];
namespace {

constexpr Index kMaxBytes = Shuffles::kMaxBytes;
#define kMinUses tune[0]
#define kGroupBytes tune[1]
#define kLongRow tune[2]
#define kMaxTile tune[3]

// Inputs whose bytes spell their own offsets. Padding them shows where each output byte comes
// from, so the table needs to know no mode; it is fill where `high` and `not_high` give the same.
struct Probes {
  Byte low[kMaxBytes], high[kMaxBytes], not_high[kMaxBytes];
};

const Probes& probe_inputs() {
  static const Probes probes = [] {
    Probes made;
    for (Index at = 0; at < kMaxBytes; ++at) {
      made.low[at] = Byte(at);
      made.high[at] = Byte(at >> 8);
      made.not_high[at] = Byte(~made.high[at]);
    }
    return made;
  }();
  return probes;
}
const Probes& kProbes = probe_inputs();

struct Tile {
  int level = -1;
  Index in_bytes = 0, lowest = 0;
};

// The largest tile of at most `most` output bytes whose input has no gaps.
Tile largest_tile(const Plan& plan, Index most) {
  Tile tile{-1, plan.element, 0};
  for (int inner = plan.row_level; inner > 0 && inner > plan.dense_level; --inner) {
    const Level& level = plan.levels[inner];
    const Index size = level.map.size;
    if (level.length * level.slab > most || size < 1 || size > kMaxBytes / tile.in_bytes) break;
    if (size > 1 && std::abs(level.in_stride) != tile.in_bytes) break;
    const Index first = level.map.offset * level.in_stride;
    tile.lowest += std::min(first, first + (size - 1) * level.in_stride);
    tile.in_bytes *= size;
    tile.level = inner - 1;
  }
  return tile;
}

// Enough tiles to make the loop's overhead small, and whole vectors if a few more do that.
Index tiles_per_group(Index out_bytes, Index vector) {
  const Index fewest = (kGroupBytes + out_bytes - 1) / out_bytes;
  const Index whole = vector / std::min(out_bytes & -out_bytes, vector);
  const Index rounded = (fewest + whole - 1) / whole * whole;
  return rounded <= 2 * fewest && fewest > 1 ? rounded : fewest;
}

}  // namespace

std::unique_ptr<TileTable> TileTable::build(const Plan& plan, const Kernels& kernels,
                                            const Walker& walker) {
  const Index total = plan.levels[0].length * plan.levels[0].slab, vector = kernels.vector_bytes;
  if (!kernels.shuffle || plan.in_place || total < kMinUses * kGroupBytes) return nullptr;
  if (plan.row().length * plan.element > kLongRow * vector) return nullptr;
  const Tile tile = largest_tile(plan, std::min(kMaxTile, total / kMinUses));
  if (tile.level < 0) return nullptr;
  for (int outer = 0; outer <= tile.level; ++outer) {
    if (plan.levels[outer].fill_stride) return nullptr;  // the table holds the fill
  }
  const Level& level = plan.levels[tile.level];
  Index tiles = 1;
  if (level.in_stride == tile.in_bytes) {
    tiles = std::max(tiles_per_group(level.slab, vector), (vector - 1) / tile.in_bytes + 1);
    tiles = std::min({tiles, level.map.size, kMaxBytes / std::max(tile.in_bytes, level.slab)});
  }
  if (tiles * std::min(tile.in_bytes, level.slab) < vector) return nullptr;

  struct Scratch {
    Probes padded;
    std::uint16_t sources[kMaxBytes];
  };
  std::unique_ptr<TileTable> table(new (std::nothrow) TileTable);
  const std::unique_ptr<Scratch> scratch(new (std::nothrow) Scratch);
  if (!table || !scratch) return nullptr;
  table->level = tile.level;
  table->tiles = tiles;
  table->in_stride = level.in_stride;
  table->lowest = tile.lowest;
  Shuffles& shuffles = table->shuffles;
  shuffles.in_bytes = tiles * tile.in_bytes;
  const Index out_bytes = shuffles.out_bytes = tiles * level.slab;

  Probes& padded = scratch->padded;
  const auto pad_probe = [&](const Byte* in, Byte* out) {
    walker.write_run(tile.level, {in - tile.lowest, out}, tile.in_bytes, tiles);
  };
  pad_probe(kProbes.low, padded.low);
  pad_probe(kProbes.high, padded.high);
  pad_probe(kProbes.not_high, padded.not_high);
  for (Index at = 0; at < out_bytes; ++at) {
    const Byte low = padded.low[at], high = padded.high[at];
    const bool is_fill = high == padded.not_high[at];
    scratch->sources[at] = is_fill ? Shuffles::kFill : std::uint16_t(high << 8 | low);
    shuffles.fill[at] = is_fill ? high : 0;
  }
  if (!kernels.compile(shuffles, scratch->sources)) return nullptr;
  return table;
}

bool TileTable::try_write(const Kernels& kernels, const Rows& run) const {
  if (tiles > 1 && (run.count < tiles || run.in_stride != in_stride)) return false;
  const Index groups = run.count / tiles, last = run.count - tiles;
  const Rows blocks{run.in + lowest, run.in_stride * tiles, run.out, run.out_stride * tiles,
                    groups};
  kernels.shuffle(blocks, shuffles);
  if (groups * tiles != run.count) {  // the last group overlaps the one before
    kernels.shuffle({blocks.in + last * run.in_stride, 0, run.out + last * run.out_stride, 0, 1},
                    shuffles);
  }
  return true;
}

}  // namespace tensorpad
