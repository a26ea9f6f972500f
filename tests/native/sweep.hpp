// What the sweeps share: random arrays against inaccessible pages, and a pad too slow to be wrong.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "../../native/pad.hpp"

using namespace tensorpad;

// Each draws a case from the seed, and tells whether the kernel gets it right.
bool check_pad(Index seed);
bool check_windows(Index seed);
bool check_batch(Index seed);
bool check_pack(Index seed);

class Random {
 public:
  explicit Random(Index seed) : engine_(seed) {}
  Index between(Index low, Index high) { return low + Index(engine_() % (high - low + 1)); }
  bool one_in(Index n) { return between(1, n) == 1; }
  Index among(std::initializer_list<Index> all) { return all.begin()[between(0, all.size() - 1)]; }
  void scramble(Byte* bytes, Index count) {
    for (Index at = 0; at < count; at += 8) {
      const auto word = engine_();
      std::memcpy(bytes + at, &word, std::min<Index>(8, count - at));
    }
  }

 private:
  std::mt19937_64 engine_;
};

// Noise that begins or ends at an inaccessible page.
class Guarded {
 public:
  Guarded(Index bytes, Random& random) : size(bytes) {
    const Index page = sysconf(_SC_PAGESIZE), usable = (bytes + page - 1) / page * page;
    mapped_ = usable + 2 * page;
    start_ = static_cast<Byte*>(mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0));
    mprotect(start_ + page, usable, PROT_READ | PROT_WRITE);
    data = start_ + page + (random.one_in(2) ? usable - bytes : 0);
    random.scramble(data, bytes);
  }
  Guarded(const Guarded&) = delete;
  ~Guarded() { munmap(start_, mapped_); }

  Byte* data;
  const Index size;

 private:
  Byte* start_;
  Index mapped_;
};

struct Layout {
  std::vector<Index> strides;
  Index first = 0, bytes;  // the first element's offset, and the extent of all of them
};

inline Layout lay_out(const std::vector<Index>& shape, const std::vector<int>& order, Index element,
                      bool plain, Random& random) {
  Layout layout{std::vector<Index>(shape.size()), 0, element};
  Index stride = element;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (!plain && random.one_in(4))
      stride += random.between(
          1, random.among({2 * element, 2 * element, stride < 99 ? 2 * element : 700}));
    const Index reach = stride * std::max<Index>(shape[*axis] - 1, 0);
    const bool reversed = !plain && random.one_in(4);
    layout.strides[*axis] = reversed ? -stride : stride;
    layout.first += reversed ? reach : 0;
    layout.bytes += reach;
    stride += reach;
  }
  if (std::count(shape.begin(), shape.end(), 0)) layout.first = layout.bytes = 0;
  return layout;
}

// The input index of an output index, or -1, without AxisMap's runs.
inline Index source_of(const AxisMap& map, Index index) {
  Index at = index - map.before;
  const Index size = map.size, pitch = map.interior + 1, twice = map.mode == Mode::symmetric;
  if (map.has_fill_mode()) return at >= 0 && at % pitch == 0 && at / pitch < size ? at / pitch : -1;
  if (map.mode == Mode::edge || size == 1) return map.offset + std::clamp<Index>(at, 0, size - 1);
  if (map.mode == Mode::wrap) return map.offset + (at % size + size) % size;
  at %= 2 * (size - 1 + twice);
  while (at < 0 || at >= size) at = at < 0 ? -at - twice : 2 * size - 2 + twice - at;
  return map.offset + at;
}

inline void pad_slowly(const Job& job, int a, const Byte* in, Byte* out, Index fill_offset,
                       const Byte* const* fill) {
  if (a == job.rank) {
    if (!fill || *fill) std::memcpy(out, fill ? *fill + fill_offset : in, job.element);
    return;
  }
  const Axis& axis = job.axes[a];
  for (Index at = 0; at < axis.map.length(); ++at) {
    const Index source = source_of(axis.map, at);
    pad_slowly(job, a + 1, in + std::max<Index>(source, 0) * axis.in_stride,
               out + at * axis.out_stride, fill_offset + at * axis.fill_stride,
               source < 0 ? &axis.fill[at >= axis.map.before] : fill);
  }
}
