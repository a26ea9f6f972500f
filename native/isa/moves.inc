// Copies and fills, shared by all instruction sets. The including file defines `Vector`. If a
// length is not a multiple of the store size, the last store overlaps the one before it.

constexpr Index kVector = Vector::kBytes;

template <class Write>
inline void for_rows(const Rows& rows, Write write) {
  const Rows r = rows;  // a local copy stays in registers; stores through Byte* could alias `rows`
  for (Index i = 0; i < r.count; ++i) write(r.in + i * r.in_stride, r.out + i * r.out_stride);
}

// Like `for_rows`, but prefetches the `bytes` that `write` reads of each row, where that helps.
template <class Write>
inline void for_rows_of(const Rows& rows, Index bytes, Write write) {
  if (!need_prefetching(bytes, rows.in_stride)) return for_rows(rows, write);
  const Rows r = rows;
  const Index ahead = std::min(tuning::kPrefetchBytes / bytes + 1, r.count);
  for (Index i = 1; i < ahead; ++i) prefetch(r.in + i * r.in_stride, bytes);
  for (Index i = 0; i < r.count; ++i) {
    if (i + ahead < r.count) prefetch(r.in + (i + ahead) * r.in_stride, bytes);
    write(r.in + i * r.in_stride, r.out + i * r.out_stride);
  }
}

// Calls `write(offset)` for vectors that together cover `bytes`. Each offset is a multiple of
// `unit`. Long rows use aligned stores. The number of calls does not depend on the address, so the
// CPU can predict the loop.
template <class Write>
inline void for_vectors(const Byte* out, Index bytes, Index unit, Write write) {
  const Index last = bytes - kVector;
  Index at = 0;
  if (bytes >= tuning::kMinAlignedVectors * kVector) {
    write(0);
    at = kVector - Index(reinterpret_cast<std::uintptr_t>(out) & (kVector - unit));
    Index vectors = last / kVector;
    for (; vectors >= 4; vectors -= 4, at += 4 * kVector) {
      for (int i = 0; i < 4; ++i) write(at + i * kVector);
    }
    for (; vectors > 0; --vectors, at += kVector) write(at);
    write(at < last ? at : last);
  } else {
    for (; at < last; at += kVector) write(at);
  }
  write(last);
}

// Copies strided elements into a contiguous row. Without unrolling, half the time is loop overhead.
template <int kSize>
void gather(const Rows& rows) {
  const Rows r = rows;
  Index i = 0;
  const auto move = [r](Index at) {
    std::memcpy(r.out + at * kSize, r.in + at * r.in_stride, kSize);
  };
  for (; i + 4 <= r.count; i += 4) move(i), move(i + 1), move(i + 2), move(i + 3);
  for (; i < r.count; ++i) move(i);
}

template <int kSize>
void copy_short(const Rows& rows, Index bytes) {
  if constexpr (kSize > 1) {
    if (bytes < kSize) return copy_short<kSize / 2>(rows, bytes);
  }
  if constexpr (kSize <= 8) {
    if (bytes == kSize && rows.out_stride == kSize) return gather<kSize>(rows);
  }
  if (bytes == kSize) {
    return for_rows(rows, [](const Byte* in, Byte* out) { std::memcpy(out, in, kSize); });
  }
  for_rows(rows, [last = bytes - kSize](const Byte* in, Byte* out) {
    std::memcpy(out, in, kSize);
    std::memcpy(out + last, in + last, kSize);
  });
}

inline void copy_vectors(const Byte* in, Byte* out, Index bytes) {
  for_vectors(out, bytes, 1, [=](Index at) { Vector::load(in + at).store(out + at); });
}

// Long rows use memcpy, which may use `rep movsb`. On Zen 3 and 4 that is known to be many times
// slower if the output is just ahead of the input modulo the page size, so that case uses our loop.
void copy_pages(const Rows& rows, Index bytes) {
  for_rows(rows, [bytes](const Byte* in, Byte* out) {
    const auto ahead = reinterpret_cast<std::uintptr_t>(out) - reinterpret_cast<std::uintptr_t>(in);
    if (ahead % 4096 < 64) return copy_vectors(in, out, bytes);
    std::memcpy(out, in, bytes);
  });
}

void copy(const Rows& rows, Index bytes) {
  if (bytes < kVector) return copy_short<kVector / 2>(rows, bytes);
  if (bytes >= tuning::kMinLibraryCopyBytes) return copy_pages(rows, bytes);
  for_rows_of(rows, bytes, [bytes](const Byte* in, Byte* out) { copy_vectors(in, out, bytes); });
}

template <class Unit>
inline std::uint64_t repeated(const Byte* in) {
  Unit unit;
  std::memcpy(&unit, in, sizeof unit);
  return unit * (~std::uint64_t{0} / Unit(~Unit{0}));
}

template <class Unit, int kSize>
void splat_short(const Rows& rows, Index bytes) {
  if constexpr (kSize > sizeof(Unit)) {
    if (bytes < kSize) return splat_short<Unit, kSize / 2>(rows, bytes);
  }
  for_rows(rows, [last = bytes - kSize](const Byte* in, Byte* out) {
    const std::uint64_t word = repeated<Unit>(in), words[] = {word, word};
    constexpr int kPiece = kSize < 16 ? kSize : 16;
    for (int at = 0; at < kSize; at += kPiece) {
      std::memcpy(out + at, words, kPiece);
      std::memcpy(out + last + at, words, kPiece);
    }
  });
}

template <class Unit>
void splat_units(const Rows& rows, Index bytes) {
  if (bytes < kVector) return splat_short<Unit, kVector / 2>(rows, bytes);
  for_rows(rows, [bytes](const Byte* in, Byte* out) {
    const Vector value = Vector::broadcast(repeated<Unit>(in));
    for_vectors(out, bytes, sizeof(Unit), [=](Index at) { value.store(out + at); });
  });
}

void splat(const Rows& rows, Index unit, Index bytes) {
  if (unit == 1) return splat_units<std::uint8_t>(rows, bytes);
  if (unit == 2) return splat_units<std::uint16_t>(rows, bytes);
  if (unit == 4) return splat_units<std::uint32_t>(rows, bytes);
  splat_units<std::uint64_t>(rows, bytes);
}
