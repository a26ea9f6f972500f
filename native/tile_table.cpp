#include "tile_table.hpp"

#include <cstdlib>
#include <cstring>
#include <iterator>
#include <new>

#include "walker.hpp"

#ifdef __MINGW32__
#include <windows.h>
#endif

namespace tensorpad {
namespace {

constexpr Index kMaxBytes = Shuffles::kMaxBytes;

// Inputs in which each byte holds the low or the high half of its own offset. Padding them shows
// where each output byte comes from, so this code needs no knowledge of modes. An output byte is
// fill if padding `high` and `not_high` gives the same value there.
struct Probes {
  Byte low[kMaxBytes], high[kMaxBytes], not_high[kMaxBytes];
};

const Probes kProbes = [] {
  Probes probes;
  for (Index at = 0; at < kMaxBytes; ++at) {
    probes.low[at] = Byte(at);
    probes.high[at] = Byte(at >> 8);
    probes.not_high[at] = Byte(~probes.high[at]);
  }
  return probes;
}();

struct Scratch {
  Probes padded;
  std::uint16_t sources[kMaxBytes];  // each output byte's input offset
};

struct Tile {
  int level;
  Index in_bytes, lowest;
};

// The largest tile whose output is contiguous and at most `most` bytes. Its level is -1 if there is
// none. Its input may have gaps, as a cropped view has. Gaps are loaded but never used. That is
// safe because a gap is shorter than a page, so it lies in pages that also hold data.
Tile largest_tile(const Plan& plan, Index most) {
  Tile tile{-1, plan.element, 0};
  for (int inner = plan.row_level; inner > plan.dense_level; --inner) {
    const Level& level = plan.levels[inner];
    const Index size = level.map.size;
    const Index step = size > 1 ? std::abs(level.in_stride) : 0;
    if (level.length * level.slab > most || size < 1 || size > kMaxBytes) break;
    if (step > tile.in_bytes + tuning::kMaxGapBytes ||
        tile.in_bytes + (size - 1) * step > kMaxBytes)
      break;
    tile.lowest += std::min<Index>((size - 1) * level.in_stride, 0);
    tile.in_bytes += (size - 1) * step;
    tile.level = inner - 1;
  }
  return tile;
}

Index tiles_per_group(const Level& level, const Tile& tile, Index vector, Index budget) {
  const Index step = level.in_stride;
  if (step < tile.in_bytes || step > tile.in_bytes + tuning::kMaxGapBytes) return 1;
  const auto enough_for = [](Index bytes, Index each) { return (bytes + each - 1) / each; };
  // A padded volume with few planes has runs that are too short for groups.
  const bool is_shallow =
      tile.level && !level.map.is_identity() && level.length < tuning::kMaxStripedTiles;
  if (is_shallow && level.slab >= 2 * vector && tile.in_bytes >= vector) return 1;
  Index tiles = enough_for(std::min(tuning::kGroupBytes, budget), level.slab);
  // Add tiles if the group's output then ends on a whole vector, or its input then fills one.
  const Index whole = vector / std::min(level.slab & -level.slab, vector);
  const bool has_many =
      whole * level.slab <= budget && level.map.size >= tuning::kMinWholeVectorGroups * whole;
  if (has_many || (tiles > 1 && whole <= 2 * tiles)) tiles = enough_for(tiles, whole) * whole;
  const Index readable = enough_for(std::max<Index>(vector - tile.in_bytes, 0), step) + 1;
  if (readable * level.slab <= budget) tiles = std::max(tiles, readable);
  return std::min(
      {tiles, level.map.size, kMaxBytes / level.slab, (kMaxBytes - tile.in_bytes) / step + 1});
}

// Pads the probes, to find the input offset or the fill value of each of one tile's `bytes`.
void probe(const Walker& walker, const Tile& tile, Index bytes, Scratch& scratch, Byte* fill) {
  Probes& padded = scratch.padded;
  walker.write_run(tile.level, {kProbes.low - tile.lowest, padded.low}, 0, 1);
  walker.write_run(tile.level, {kProbes.high - tile.lowest, padded.high}, 0, 1);
  walker.write_run(tile.level, {kProbes.not_high - tile.lowest, padded.not_high}, 0, 1);
  for (Index at = 0; at < bytes; ++at) {  // without branches, so that it vectorises
    const Byte high = padded.high[at], is_fill = -Byte(high == padded.not_high[at]);
    scratch.sources[at] = std::uint16_t((high | is_fill) << 8 | padded.low[at] | is_fill);
    fill[at] = high & is_fill;
  }
}

// Extends the first tile's sources and fill to the whole group, shifting the offsets for each tile.
void replicate(Index tiles, Index in_stride, Index out_bytes, std::uint16_t* sources, Byte* fill) {
  for (Index done = 1; done < tiles; done *= 2) {
    const Index bytes = std::min(done, tiles - done) * out_bytes;
    const auto shifted = [shift = std::uint16_t(done * in_stride)](std::uint16_t source) {
      return source == Shuffles::kFill ? source : std::uint16_t(source + shift);
    };
    std::transform(sources, sources + bytes, sources + done * out_bytes, shifted);
    std::copy_n(fill, bytes, fill + done * out_bytes);
  }
}

// The cache key of a table: everything that it depends on.
struct Key {
  static constexpr int kMaxLevels = 6;

  // False if the plan has too many levels, or a fill that is more than a word.
  bool set(const Plan& plan, const Kernels& kernels, Index budget, bool of_rows) {
    if (plan.row_level >= kMaxLevels || plan.fill_unit > 8 || plan.fill_varies(plan.row_level))
      return false;
    const auto add = [this](std::initializer_list<Index> more) {
      assert(count + more.size() <= std::size(numbers));
      for (const Index number : more) numbers[count++] = number;
    };
    add({Index(reinterpret_cast<std::intptr_t>(&kernels)), budget, of_rows, plan.element,
         plan.fill_unit, plan.dense_level});
    for (int at = 0; at <= plan.row_level; ++at) {
      const Level& level = plan.levels[at];
      const AxisMap& map = level.map;
      add({map.size, map.before, map.after, Index(map.mode), map.interior});
      add({level.in_stride, level.out_stride, level.priority});
      for (const Byte* fill : level.fill) {
        Index word = 0;
        if (fill && map.uses_fill()) std::memcpy(&word, fill, plan.fill_unit);
        add({word});
      }
    }
    return true;
  }

  bool operator==(const Key& other) const {
    return std::equal(numbers, numbers + count, other.numbers, other.numbers + other.count);
  }

  std::size_t count = 0;
  Index numbers[6 + 10 * kMaxLevels];
};

struct LastTable {
  Key key;
  std::unique_ptr<TileTable> table;
};

// Returns null if there is no memory.
LastTable* last_of_this_thread() {
#ifdef __MINGW32__
  // MinGW frees a thread_local before it runs its destructor, so use Windows' own storage.
  static const DWORD slot = FlsAlloc([](void* last) { delete static_cast<LastTable*>(last); });
  if (slot == FLS_OUT_OF_INDEXES) return nullptr;
  if (!FlsGetValue(slot)) FlsSetValue(slot, new (std::nothrow) LastTable);
  return static_cast<LastTable*>(FlsGetValue(slot));
#else
  thread_local LastTable last;
  return &last;
#endif
}

}  // namespace

const TileTable* TileTable::find(const Strategy& plain, Index budget, bool of_rows) {
  if (budget < plain.plan.levels[plain.plan.row_level - 1].slab) return nullptr;
  LastTable* last = last_of_this_thread();
  if (!last) return nullptr;
  Key key;
  if (!key.set(plain.plan, plain.kernels, budget, of_rows) || !(key == last->key)) {
    last->table = build(plain, budget, of_rows);
    last->key = key;
  }
  return last->table.get();
}

std::unique_ptr<TileTable> TileTable::build(const Strategy& plain, Index budget, bool of_rows) {
  const Plan& plan = plain.plan;
  const Kernels& kernels = plain.kernels;
  const Index vector = kernels.vector_bytes;
  budget = std::min(budget, kMaxBytes);
  const Tile tile = largest_tile(plan, budget);
  if (tile.level < 0 || (tile.level + 1 == plan.row_level && !of_rows)) return nullptr;
  if (plan.fill_varies(tile.level)) return nullptr;  // the table holds the fill
  const Level& level = plan.levels[tile.level];
  const Index tiles = tiles_per_group(level, tile, vector, budget);
  if (tiles * level.slab < vector) return nullptr;

  std::unique_ptr<TileTable> table(new (std::nothrow) TileTable);
  const std::unique_ptr<Scratch> scratch(new (std::nothrow) Scratch);
  if (!table || !scratch) return nullptr;
  table->level = tile.level;
  table->tiles = tiles;
  table->in_stride = level.in_stride;
  table->lowest = tile.lowest;
  table->in_bytes = (tiles - 1) * level.in_stride + tile.in_bytes;
  Shuffles& shuffles = table->shuffles;
  shuffles.in_bytes = std::max(table->in_bytes, vector);
  shuffles.out_bytes = tiles * level.slab;
  assert(shuffles.in_bytes <= kMaxBytes && shuffles.out_bytes <= kMaxBytes);
  probe(Walker(plain), tile, level.slab, *scratch, shuffles.fill);
  replicate(tiles, level.in_stride, level.slab, scratch->sources, shuffles.fill);
  if (!kernels.compile(shuffles, scratch->sources)) return nullptr;
  return table;
}

bool TileTable::try_write(const Kernels& kernels, const Rows& run) const {
  if (tiles > 1 && (run.count < tiles || run.in_stride != in_stride)) return false;
  const Index whole = run.count / tiles, last = run.count - tiles;
  const Rows groups{run.in + lowest, run.in_stride * tiles, run.out, run.out_stride * tiles, whole};
  write_groups(kernels, groups);
  if (whole * tiles != run.count) {  // the last group overlaps the one before
    write_groups(kernels,
                 {groups.in + last * run.in_stride, 0, run.out + last * run.out_stride, 0, 1});
  }
  return true;
}

void TileTable::write_groups(const Kernels& kernels, const Rows& groups) const {
  static constexpr Stripes once{0, 1, 1, {{0, 0, 1, nullptr}}};
  if (in_bytes == shuffles.in_bytes) return kernels.shuffle(groups, once, shuffles);
  // An input shorter than a vector is first copied to a buffer, where a full vector load is safe.
  constexpr Index kRoom = 64, kAtOnce = 8;
  Byte staged[kAtOnce * kRoom] = {};
  for (Index done = 0; done < groups.count; done += kAtOnce) {
    const Rows next = groups.shifted(done * groups.in_stride, done * groups.out_stride);
    const Index count = std::min(kAtOnce, groups.count - done);
    kernels.copy({next.in, next.in_stride, staged, kRoom, count}, in_bytes);
    kernels.shuffle({staged, kRoom, next.out, next.out_stride, count}, once, shuffles);
  }
}

}  // namespace tensorpad
