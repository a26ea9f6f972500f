// Streaming (non-temporal) stores, for AVX2 and AVX-512. They help only on whole cache lines.

constexpr Index kLine = 64;

// Writes each row's whole cache lines with streaming stores of `load(in, offset)`. `finish` writes
// the partial lines at its two ends.
template <class Load, class Finish>
inline void stream_rows(const Rows& rows, Index bytes, Load load, Finish finish) {
  // The partial lines take normal stores. A cache miss on one would stall the streaming stores
  // after it, so prefetch them about a page ahead.
  const std::uintptr_t ahead = std::uintptr_t(rows.out_stride) * (4096 / bytes + 1);
  const auto prefetch_if_split = [](std::uintptr_t end) {
    if (end % kLine) _mm_prefetch(reinterpret_cast<const char*>(end), _MM_HINT_T0);
  };
  for_rows(rows, [=](const Byte* in, Byte* out) {
    const auto address = reinterpret_cast<std::uintptr_t>(out);
    prefetch_if_split(address + ahead);
    prefetch_if_split(address + ahead + bytes);
    const Index first = (kLine - address % kLine) % kLine, end = bytes - (address + bytes) % kLine;
    for (Index at = first; at < end; at += kVector) load(in, at).stream(out + at);
    if (first) finish(in, out, 0, first);
    if (end < bytes) finish(in, out, end, bytes - end);
  });
}

void stream_copy(const Rows& rows, Index bytes) {
  if (bytes < tuning::kMinStreamedRowBytes) return copy(rows, bytes);
  stream_rows(
      rows, bytes, [](const Byte* in, Index at) { return Vector::load(in + at); },
      [](const Byte* in, Byte* out, Index at, Index count) {
        copy({in + at, 0, out + at, 0, 1}, count);
      });
}

void stream_splat(const Rows& rows, Index unit, Index bytes) {
  const bool aligned = (reinterpret_cast<std::uintptr_t>(rows.out) | rows.out_stride) % unit == 0;
  if (bytes < tuning::kMinStreamedRowBytes || !aligned) return splat(rows, unit, bytes);
  for_rows(rows, [=](const Byte* in, Byte* out) {
    Byte pattern[kVector];
    splat({in, 0, pattern, 0, 1}, unit, kVector);
    stream_rows(
        {in, 0, out, rows.out_stride, 1}, bytes,
        [value = Vector::load(pattern)](const Byte*, Index) { return value; },
        [=](const Byte*, Byte*, Index at, Index count) {
          splat({in, 0, out + at, 0, 1}, unit, count);
        });
  });
}

void fence() { _mm_sfence(); }
