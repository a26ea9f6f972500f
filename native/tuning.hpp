// The thresholds of the kernel. None changes a result.
//
// The two figures after each are the time with an eighth of it and with eight times as much, over
// the time as it stands. They come from benchmarks/tuning.py, which has the calls that each
// affects, on two cores of a Zen 4 with AVX-512. Figures within 0.05 of 1 are noise: there the
// value is not critical.
#pragma once

#include "axis_map.hpp"

namespace tensorpad::tuning {

constexpr Index KiB = 1 << 10, MiB = 1 << 20;

// Choosing how to write rows

// An output of this size will not stay in a last-level cache beside its input.
constexpr Index kMinStreamedBytes = 24 * MiB;  // 1.19, 1.14
// Shorter rows have too few whole cache lines for streaming stores.
constexpr Index kMinStreamedRowBytes = 512;  // 1.20, 1.05
// Fewer rows do not repay the making of a frame.
constexpr Index kMinFramedRows = 128;  // 1.03, 1.13
// A table beats a frame on rows of fewer vectors than this for each of the frame's pieces.
constexpr Index kTabledVectorsPerPiece = 2;  // 1.01, 1.00
// Costs are in units of making one byte of a table, about half a nanosecond. Any table costs:
constexpr Index kTableCost = 2048;  // 1.03, 0.98
// A table saves this for each plane that the walker would enter.
constexpr Index kPlaneCost = 128;  // 0.99, 1.01
// It saves only this if the planes have stripes. Not measured apart from the one above.
constexpr Index kStripedPlaneCost = 16;
// And it saves this for each piece of a frame in each row.
constexpr Index kPieceCost = 3;  // 1.04, 1.00
// A table must be used at least this often.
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

// Rows go in blocks of this size, so that each segment finds them in the first-level cache.
constexpr Index kBlockBytes = 16 * KiB;  // 1.04, 1.02
// Longer rows go in blocks four times as large, so that their copy is interrupted less often.
constexpr Index kMinLongRowBytes = 512;  // 1.00, 1.01
// The least block when only borders are written.
constexpr Index kMinInPlaceRows = 256;  // 1.02, 1.02
// A segment of up to this many strided elements is copied column by column.
constexpr Index kMaxColumns = 12;  // 1.01, 1.01
// A larger period is made afresh from the input, rather than copied from the output.
constexpr Index kMaxRepeatedBytes = 16 * KiB;  // 1.02, 1.01
// So is a run of fewer equal rows than this. Not measured.
constexpr Index kMinRepeatedRun = 5;
// Trailing axes join the element up to this size. Larger ones stay, so threads can share them.
constexpr Index kMaxElementBytes = 32 * KiB;  // 0.87, 1.01
// From here on, memcpy does the copy instead of our loop.
constexpr Index kMinLibraryCopyBytes = 8 * KiB;  // 1.02, 0.97
// Rows of this many vectors align their stores.
constexpr Index kMinAlignedVectors = 6;  // 1.07, 1.01
// Rows up to this long are prefetched if they lie far apart.
constexpr Index kMaxPrefetchedRowBytes = 1024;  // 1.23, 0.97
// How far ahead that is done.
constexpr Index kPrefetchBytes = 2048;  // 1.09, 1.06

// Sharing work

// The least work that pays for another thread.
constexpr Index kBytesPerThread = 64 * KiB;  // 1.00, 1.15
// Several tasks leave little to wait for when one thread is slow.
constexpr Index kTasksPerThread = 8;  // 1.01, 1.01
// Smaller tasks of a pad wander between cores, and lose what their caches held.
constexpr Index kMinTaskBytes = 512 * KiB;  // 0.99, 1.01
// The largest task of a pad.
constexpr Index kMaxTaskBytes = 1 * MiB;  // 1.03, 1.01
// Small items of a batch are joined into tasks of this size.
constexpr Index kMinItemTaskBytes = 32 * KiB;  // 1.00, 1.00
// With fewer items or windows than this for each thread, the threads share every one instead.
constexpr Index kItemsPerThread = 4;  // 1.00, 1.35
// Writing a border in place counts as this many times less work than writing the whole array.
constexpr Index kInPlaceDiscount = 8;  // 0.99, 1.00
// However short a window's row is, it counts as this many bytes of work.
constexpr Index kRowCostBytes = 32;  // 1.21, 0.93
// A gradient is summed in boxes of this many numbers, which stay in the cache.
constexpr Index kMaxBoxNumbers = 64 * KiB;  // 1.21, 1.18

// Waking and waiting

// Sleeping threads are woken only for a job, or a burst of jobs, of this size.
constexpr Index kWorthWakingBytes = 1 * MiB;  // 1.04, 1.02
// Waking takes from 2 us to, in virtual machines, 50 us. So it is timed, and raises that size.
constexpr Index kWorthWakingBytesPerMicrosecond = 160 * KiB;  // 1.05, 1.15
// How long a helper stays awake after a job.
constexpr Index kSpinMicroseconds = 100;  // 1.49, 1.02
// A longer waking is an accident, and counts as this.
constexpr Index kMaxWakeMicroseconds = 100;
// Helpers may cost this much more time than they have saved, and savings count up to the second
// figure. After that the caller works alone for a multiple of the loss, within the two limits.
// These are measured together: with every core busy, two threads run at 0.95 to 1.24 times the
// speed of one.
constexpr Index kAllowanceMicroseconds = 1000;
constexpr Index kMaxSavingsMicroseconds = 4000;
constexpr Index kLossPenalty = 20;
constexpr Index kMaxFirstPauseMilliseconds = 100;
constexpr Index kMaxPauseMilliseconds = 800;

// Windows and batches

// From this size on, a window repays a plan of its own, with tables and frames.
constexpr Index kMinPlannedWindowBytes = 128 * KiB;  // 1.20, 0.99
// Fewer windows do not repay a table of their offsets.
constexpr Index kMinWindowsPerTable = 16;  // 1.13, 1.04
// Up to this size, planning an item's pad takes about as long as writing it.
constexpr Index kMaxCopiedItemBytes = 8 * KiB;  // 1.20, 0.99
// In `pack`, a longer run of rows is worth a plan, which may stream it or share it out.
constexpr Index kMaxCopiedRunBytes = 64 * KiB;  // 1.04, 1.01

// Memory

// Below this size the system's allocator recycles memory well enough.
constexpr Index kMinPooledBytes = 256 * KiB;  // 1.03, 0.98
// Smaller tensors mostly get memory that the process has touched, so huge pages gain nothing.
constexpr Index kMinHugeTensorBytes = 4 * MiB;  // 0.96, 0.96
// An item of this size in shared memory has its pages mapped in one call. Not measured.
constexpr Index kMinMappedBytes = 64 * KiB;
// For less work, taking the GIL back costs more than releasing it gains.
constexpr Index kMinUnlockedBytes = 64 * KiB;  // 1.02, 0.98

}  // namespace tensorpad::tuning
