// The thresholds of the kernel. They affect only speed, never a result.
//
// Two figures follow each measured threshold. "1.19, 1.14" means that calls took 1.19 times as long
// with the threshold divided by 8, and 1.14 times as long with it multiplied by 8. Figures within
// 0.05 of 1 are noise, so such a value is not critical. benchmarks/tuning.py measured them on two
// cores of a Zen 4 with AVX-512, and lists the calls for each threshold.
#pragma once

#include "axis_map.hpp"

namespace tensorpad::tuning {

constexpr Index KiB = 1 << 10, MiB = 1 << 20;

// Choosing how to write rows

// Outputs from this size on use streaming stores, since they and their input overflow the cache.
constexpr Index kMinStreamedBytes = 24 * MiB;  // 1.19, 1.14
// Shorter rows have too few whole cache lines for streaming stores.
constexpr Index kMinStreamedRowBytes = 512;  // 1.20, 1.05
// With fewer rows, building a frame costs more than it saves.
constexpr Index kMinFramedRows = 128;  // 1.03, 1.13
// A table is preferred to a frame if a row has fewer than this many vectors per piece of the frame.
constexpr Index kTabledVectorsPerPiece = 2;  // 1.01, 1.00
// The next four estimate whether a table is worth building. Their unit is the time to build one
// byte of a table, about half a nanosecond. This one is the fixed cost of any table.
constexpr Index kTableCost = 2048;  // 1.03, 0.98
// What a table saves per plane, compared with the walker.
constexpr Index kPlaneCost = 128;  // 0.99, 1.01
// What it saves per plane, compared with a frame that has stripes. Not measured on its own.
constexpr Index kStripedPlaneCost = 16;
// What it saves per row, for each piece of that frame.
constexpr Index kPieceCost = 3;  // 1.04, 1.00
// The output must be at least this many times as large as the table.
constexpr Index kOutputsPerTable = 4;  // 1.02, 1.04
// Small tiles are grouped to this size, which hides the overhead of the table's loop.
constexpr Index kGroupBytes = 512;  // 1.02, 1.03
// The widest gap in a view that a table reads across. It must stay below the size of a page.
constexpr Index kMaxGapBytes = 512;  // 0.99, 1.02
// Volumes with fewer planes than this go through the table one plane at a time.
constexpr Index kMaxStripedTiles = 32;  // 1.02, 1.00
// A group of tiles is enlarged to end on a whole vector if the level has at least this many such
// groups. Not measured.
constexpr Index kMinWholeVectorGroups = 32;
// Planes are written row by row across many of them if a plane has fewer than this many rows for
// each plane that is written at once. Not measured.
constexpr Index kMaxRowsPerPlaneAtOnce = 2;

// Moving bytes

// Rows are processed in blocks of this size, so that they stay in the L1 cache between segments.
constexpr Index kBlockBytes = 16 * KiB;  // 1.04, 1.02
// Rows from this length on use blocks four times as large, to interrupt their copy less often.
constexpr Index kMinLongRowBytes = 512;  // 1.00, 1.01
// The fewest rows per block when only the borders are written, as in `fill_border`.
constexpr Index kMinInPlaceRows = 256;  // 1.02, 1.02
// A segment of up to this many strided elements is copied column by column.
constexpr Index kMaxColumns = 12;  // 1.01, 1.01
// A period up to this size is repeated by copying the output. A larger one is padded again.
constexpr Index kMaxRepeatedBytes = 16 * KiB;  // 1.02, 1.01
// A run of identical rows is repeated by copying only if it has this many. Not measured.
constexpr Index kMinRepeatedRun = 5;
// Trailing unpadded axes become part of the element up to this size. Larger ones remain axes, so
// that threads can split them.
constexpr Index kMaxElementBytes = 32 * KiB;  // 0.87, 1.01
// Rows of this size and more are copied by memcpy instead of our loop.
constexpr Index kMinLibraryCopyBytes = 8 * KiB;  // 1.02, 0.97
// Rows of at least this many vectors use aligned stores.
constexpr Index kMinAlignedVectors = 6;  // 1.07, 1.01
// Rows up to this long are prefetched if they lie far apart.
constexpr Index kMaxPrefetchedRowBytes = 1024;  // 1.23, 0.97
// How many bytes of such rows are prefetched ahead.
constexpr Index kPrefetchBytes = 2048;  // 1.09, 1.06

// Sharing work

// The least work that pays for another thread.
constexpr Index kBytesPerThread = 64 * KiB;  // 1.00, 1.15
// With several tasks per thread, the others can take over from a slow thread.
constexpr Index kTasksPerThread = 8;  // 1.01, 1.01
// Smaller tasks would move between cores from call to call, and miss their caches.
constexpr Index kMinTaskBytes = 512 * KiB;  // 0.99, 1.01
// The largest task of a pad.
constexpr Index kMaxTaskBytes = 1 * MiB;  // 1.03, 1.01
// Small items of a batch are joined into tasks of this size.
constexpr Index kMinItemTaskBytes = 32 * KiB;  // 1.00, 1.00
// With fewer items or windows per thread, all threads work on one item or window at a time.
constexpr Index kItemsPerThread = 4;  // 1.00, 1.35
// Writing a border in place counts as this many times less work than writing the whole array.
constexpr Index kInPlaceDiscount = 8;  // 0.99, 1.00
// However short a window's row is, it counts as this many bytes of work.
constexpr Index kRowCostBytes = 32;  // 1.21, 0.93
// A gradient is summed in boxes of at most this many elements, so that a box stays in the cache.
constexpr Index kMaxBoxNumbers = 64 * KiB;  // 1.21, 1.18

// Waking and waiting

// Sleeping threads are woken only for a job, or a burst of jobs, of this size.
constexpr Index kWorthWakingBytes = 1 * MiB;  // 1.04, 1.02
// Waking takes from 2 us to 50 us, the latter in virtual machines. So the pool times it, and
// requires this much work per microsecond if that is more than the size above.
constexpr Index kWorthWakingBytesPerMicrosecond = 160 * KiB;  // 1.05, 1.15
// How long a helper stays awake after a job.
constexpr Index kSpinMicroseconds = 100;  // 1.49, 1.02
// A longer wake-up time is treated as an outlier, and clamped to this.
constexpr Index kMaxWakeMicroseconds = 100;
// The pool keeps a balance of the time that helpers save and cost, capped at
// kMaxSavingsMicroseconds. If it falls below -kAllowanceMicroseconds, the caller works alone for
// kLossPenalty times the loss, but at most kMaxFirstPauseMilliseconds. Repeated pauses double, up
// to kMaxPauseMilliseconds. These five were measured together: with every core busy, two threads
// run at 0.95 to 1.24 times the speed of one.
constexpr Index kAllowanceMicroseconds = 1000;
constexpr Index kMaxSavingsMicroseconds = 4000;
constexpr Index kLossPenalty = 20;
constexpr Index kMaxFirstPauseMilliseconds = 100;
constexpr Index kMaxPauseMilliseconds = 800;

// Windows and batches

// From this size on, each window gets its own plan, with tables and frames.
constexpr Index kMinPlannedWindowBytes = 128 * KiB;  // 1.20, 0.99
// With fewer windows, building a WindowTable costs more than it saves.
constexpr Index kMinWindowsPerTable = 16;  // 1.13, 1.04
// Batch items up to this size are written with memcpy, since planning would take as long as that.
constexpr Index kMaxCopiedItemBytes = 8 * KiB;  // 1.20, 0.99
// In `pack`, a longer run of rows goes through `pad`, which can use streaming stores and threads.
constexpr Index kMaxCopiedRunBytes = 64 * KiB;  // 1.04, 1.01

// Memory

// Below this size the system's allocator recycles memory well enough.
constexpr Index kMinPooledBytes = 256 * KiB;  // 1.03, 0.98
// Smaller tensors do not ask for huge pages, since they mostly reuse memory that is already mapped.
constexpr Index kMinHugeTensorBytes = 4 * MiB;  // 0.96, 0.96
// An item of at least this size in shared memory has its pages mapped in one call. Not measured.
constexpr Index kMinMappedBytes = 64 * KiB;
// For smaller outputs the GIL is kept, since taking it back costs more than releasing it gains.
constexpr Index kMinUnlockedBytes = 64 * KiB;  // 1.02, 0.98

}  // namespace tensorpad::tuning
