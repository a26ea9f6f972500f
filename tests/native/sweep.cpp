// Seeded random pads through the kernel alone, on every instruction set, checked byte by byte.
// Both arrays lie against an inaccessible page. Meant for sanitizers and emulators.
// usage: sweep ROUNDS [CALLERS]
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "../../native/kernels.hpp"
#include "../../native/pad.hpp"
#include "../../native/thread_pool.hpp"

using namespace tensorpad;

namespace {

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

Layout lay_out(const std::vector<Index>& shape, const std::vector<int>& order, Index element,
               bool plain, Random& random) {
  Layout layout{std::vector<Index>(shape.size()), 0, element};
  Index stride = element;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (!plain && random.one_in(4)) stride += random.between(1, 2 * element);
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

AxisMap random_map(Index size, Index widest, Mode mode, Random& random) {
  for (;;) {
    if (random.one_in(3)) return AxisMap::identity(size);
    const Index deepest = random.one_in(4) ? size : 0;
    const Index interior = mode == Mode::constant && random.one_in(8) ? random.between(1, 2) : 0;
    AxisMap map{
        size, random.between(-deepest, widest), random.between(-deepest, widest), mode, interior,
        0};
    if (random.one_in(3)) map = map.cropped_first();
    if (map.is_valid_for(size)) return map;
  }
}

// The input index of an output index, or -1, without AxisMap's runs.
Index source_of(const AxisMap& map, Index index) {
  Index at = index - map.before;
  const Index size = map.size, pitch = map.interior + 1, twice = map.mode == Mode::symmetric;
  if (map.has_fill_mode()) return at >= 0 && at % pitch == 0 && at / pitch < size ? at / pitch : -1;
  if (map.mode == Mode::edge || size == 1) return map.offset + std::clamp<Index>(at, 0, size - 1);
  if (map.mode == Mode::wrap) return map.offset + (at % size + size) % size;
  at %= 2 * (size - 1 + twice);
  while (at < 0 || at >= size) at = at < 0 ? -at - twice : 2 * size - 2 + twice - at;
  return map.offset + at;
}

void pad_slowly(const Job& job, int a, const Byte* in, Byte* out, Index fill_offset,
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

// Draws maps for a tiny array, or for small tiles or long rows in the numbers that bring in
// shuffle tables and threads.
void draw_maps(Job& job, std::vector<Index>& in_shape, Random& random) {
  const auto mode = Mode(random.between(0, 5));
  const bool mixed = random.one_in(4);
  const Index target = random.among({0, 0, 0, 0, 20'000, 20'000, 60'000, 300'000});
  const int long_axis = random.one_in(3) ? int(random.between(0, job.rank)) : 0;
  Index bytes = job.element;
  for (int a = job.rank - 1; a >= 0; --a) {
    const bool roomy = bytes < 100;
    Index size = random.one_in(40) ? 0 : random.between(1, roomy ? random.among({4, 9, 70}) : 5);
    if (a == long_axis) size += target / bytes / (a + 1);
    const Index widest = roomy ? random.among({1, 1, 3, 3, 20, 90}) : 2;
    in_shape[a] = size;
    job.axes[a].map = random_map(size, widest, mixed ? Mode(random.between(0, 5)) : mode, random);
    bytes *= std::max<Index>({job.axes[a].map.length(), size, 1});
  }
}

// Draws maps for enough rows with narrow borders to bring in frames.
void draw_framed_maps(Job& job, std::vector<Index>& in_shape, Random& random) {
  const auto mode = Mode(random.between(0, 5));
  const int row = job.rank - 1;
  in_shape[row] = random.between(64, random.among({200, 2000, 9000})) / job.element + 1;
  for (int a = 1; a < row; ++a) in_shape[a] = random.between(2, 6);
  Index bytes = job.element;
  for (int a = row; a >= 0; --a) {
    if (a == 0) in_shape[a] = 1'200'000 / bytes + 1;
    const Index widest = a == row ? random.among({16, 48}) / job.element + 1 : 1;
    job.axes[a].map = random_map(in_shape[a], widest, mode, random);
    bytes *= std::max(job.axes[a].map.length(), in_shape[a]);
  }
}

bool check(Index seed) {
  Random random(seed);
  Job job;
  job.rank = int(random.between(0, 4));
  job.element = random.among({1, 1, 1, 2, 2, 3, 4, 4, 4, 5, 6, 7, 8, 8, 12, 16, 24, 100});
  std::vector<Index> in_shape(job.rank), out_shape(job.rank);
  (job.rank > 1 && random.one_in(20) ? draw_framed_maps : draw_maps)(job, in_shape, random);

  std::vector<int> order(job.rank);
  std::iota(order.begin(), order.end(), 0);
  const auto maybe_reorder = [&] {
    if (job.rank > 1 && random.one_in(5))
      std::swap(order[random.between(0, job.rank - 2)], order.back());
  };
  const bool sides = random.one_in(4), channels = !sides && random.one_in(4);
  Index fill_bytes = job.element;
  for (int a = job.rank - 1; a >= 0; --a) {
    Axis& axis = job.axes[a];
    out_shape[a] = axis.map.length();
    axis.fill_stride = channels && axis.map.is_identity() && random.one_in(2) ? fill_bytes : 0;
    if (axis.fill_stride) fill_bytes *= std::max<Index>(out_shape[a], 1);
  }
  maybe_reorder();
  const Layout in_layout = lay_out(in_shape, order, job.element, !random.one_in(3), random);
  maybe_reorder();
  const Layout out_layout = lay_out(out_shape, order, job.element, !random.one_in(6), random);
  const Guarded in(in_layout.bytes, random), out(out_layout.bytes, random);
  const Guarded fills(fill_bytes * (sides ? 2 * job.rank : 1), random);
  if (random.one_in(3)) std::memset(fills.data, 7, fills.size);

  job.in = in.data + in_layout.first;
  job.out = out.data + out_layout.first;
  for (int a = 0; a < job.rank; ++a) {
    Axis& axis = job.axes[a];
    axis.in_stride = in_layout.strides[a];
    axis.out_stride = out_layout.strides[a];
    for (int side : {0, 1}) {
      const Byte* fill = fills.data + (sides ? (2 * a + side) * fill_bytes : 0);
      axis.fill[side] = axis.map.mode == Mode::empty ? nullptr : fill;
    }
  }
  std::vector<Byte> expected(out.data, out.data + out.size);
  if (out.size) pad_slowly(job, 0, job.in, expected.data() + out_layout.first, 0, nullptr);
  pad(job);
  return std::equal(expected.begin(), expected.end(), out.data);
}

}  // namespace

int main(int count, char** arguments) {
  const Index rounds = count > 1 ? std::atoll(arguments[1]) : 1000;
  const int callers = count > 2 ? std::atoi(arguments[2]) : 1;
  set_thread_limit(3);
  for (int rank = 0; const Kernels* kernels = supported_kernels(rank); ++rank) {
    select_kernels(kernels->name);
    std::vector<std::thread> threads;
    for (int caller = 0; caller < callers; ++caller) {
      threads.emplace_back([=] {
        for (Index seed = caller; seed < rounds; seed += callers) {
          if (check(seed)) continue;
          std::fprintf(stderr, "%s: wrong bytes with seed %lld\n", kernels->name, (long long)seed);
          std::_Exit(1);
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
    std::printf("%s: %lld pads are right\n", kernels->name, (long long)rounds);
  }
}
