#include "sweep.hpp"

namespace {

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

// Draws maps for enough rows with narrow borders to bring in frames and stripes.
void draw_framed_maps(Job& job, std::vector<Index>& in_shape, Random& random) {
  const auto mode = Mode(random.between(0, 5));
  const int row = job.rank - 1;
  in_shape[row] = random.between(16, random.among({60, 200, 200, 2000, 9000})) / job.element + 1;
  for (int a = 1; a < row; ++a) in_shape[a] = random.between(2, random.among({6, 20}));
  Index bytes = job.element;
  for (int a = row; a >= 0; --a) {
    if (a == 0) in_shape[a] = random.among({100'000, 100'000, 1'200'000}) / bytes + 1;
    const Index widest = a == row ? random.among({16, 48}) / job.element + 1 : 3;
    job.axes[a].map = random_map(in_shape[a], widest, mode, random);
    bytes *= std::max(job.axes[a].map.length(), in_shape[a]);
  }
}

}  // namespace

bool check_pad(Index seed) {
  Random random(seed);
  Job job;
  job.rank = int(random.between(0, 4));
  job.element = random.among({1, 1, 1, 2, 2, 3, 4, 4, 4, 5, 6, 7, 8, 8, 12, 16, 24, 100});
  std::vector<Index> in_shape(job.rank), out_shape(job.rank);
  (job.rank > 1 && random.one_in(8) ? draw_framed_maps : draw_maps)(job, in_shape, random);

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
