// Every threshold of the kernel. None changes a result.
#pragma once

#include "axis_map.hpp"

namespace tensorpad::tuning {

constexpr Index KiB = 1 << 10, MiB = 1 << 20;

// Choosing how to write rows

constexpr Index kMinStreamedBytes = 24 * MiB;
constexpr Index kMinStreamedRowBytes = 512;
constexpr Index kMinFramedRows = 128;
constexpr Index kTabledVectorsPerPiece = 2;
constexpr Index kTableCost = 2048;
constexpr Index kPlaneCost = 128;
constexpr Index kPieceCost = 3;
constexpr Index kOutputsPerTable = 4;
constexpr Index kGroupBytes = 512;
constexpr Index kMaxGapBytes = 512;
constexpr Index kMaxStripedTiles = 32;

// Moving bytes

constexpr Index kBlockBytes = 16 * KiB;
constexpr Index kMinLongRowBytes = 512;
constexpr Index kMinInPlaceRows = 256;
constexpr Index kMaxColumns = 12;
constexpr Index kMaxRepeatedBytes = 16 * KiB;
constexpr Index kMaxElementBytes = 32 * KiB;
constexpr Index kMinLibraryCopyBytes = 8 * KiB;
constexpr Index kMinAlignedVectors = 6;
constexpr Index kMaxPrefetchedRowBytes = 1024;
constexpr Index kPrefetchBytes = 2048;

// Sharing work

constexpr Index kBytesPerThread = 64 * KiB;
constexpr Index kTasksPerThread = 8;
constexpr Index kMinTaskBytes = 512 * KiB;
constexpr Index kMinItemTaskBytes = 32 * KiB;
constexpr Index kMaxTaskBytes = 1 * MiB;
constexpr Index kItemsPerThread = 4;
constexpr Index kInPlaceDiscount = 8;
constexpr Index kRowCostBytes = 32;
constexpr Index kMaxBoxNumbers = 64 * KiB;

// Waking and waiting

constexpr Index kWorthWakingBytes = 1 * MiB;
constexpr Index kWorthWakingBytesPerMicrosecond = 160 * KiB;
constexpr Index kSpinMicroseconds = 100;
constexpr Index kAllowanceMicroseconds = 1000;
constexpr Index kLossPenalty = 20;

// Windows and batches

constexpr Index kMinPlannedWindowBytes = 128 * KiB;
constexpr Index kMinWindowsPerTable = 16;
constexpr Index kMaxCopiedItemBytes = 8 * KiB;
constexpr Index kMaxCopiedRunBytes = 64 * KiB;

// Memory

constexpr Index kMinPooledBytes = 256 * KiB;
constexpr Index kMinHugeTensorBytes = 4 * MiB;
constexpr Index kMinMappedBytes = 64 * KiB;
constexpr Index kMinUnlockedBytes = 64 * KiB;

}  // namespace tensorpad::tuning
