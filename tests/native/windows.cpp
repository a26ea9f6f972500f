#include "../../native/windows.hpp"

#include "sweep.hpp"

namespace {

struct Case {
  Windows windows{};
  std::vector<Index> in_shape, out_shape, starts;  // the shapes begin with the counting axis
};

// Draws windows in the sizes and numbers that bring in tables, plans of their own and threads.
void draw(Case& drawn, bool batched, Random& random) {
  Windows& windows = drawn.windows;
  Job& job = windows.job;
  job.rank = int(random.between(1, 3));
  drawn.in_shape = drawn.out_shape = std::vector<Index>(job.rank + 1);
  const bool large = random.one_in(40);
  Index bytes = job.element;
  for (int a = job.rank - 1; a >= 0; --a) {
    const Index most = bytes > 400 ? 4 : random.among({5, 12, 40, 70});
    const auto mode = Mode(random.between(0, 4));
    const Index size = random.between(mode == Mode::constant ? 0 : 1, most);
    const bool is_cut = !random.one_in(3) || (a == 0 && !windows.columns);
    Index length = is_cut ? random.between(1, most) : size;
    if (large && a == 0 && is_cut) length += 140'000 / bytes;
    job.axes[a].map =
        is_cut ? AxisMap{size, 0, length - size, mode, 0, 0} : AxisMap::identity(size);
    if (is_cut) windows.axes[windows.columns++] = a;
    drawn.in_shape[a + 1] = size;
    drawn.out_shape[a + 1] = length;
    bytes *= std::max<Index>({length, size, 1});
  }
  const Index budget = large ? 1'500'000 : random.among({20'000, 60'000, 60'000, 600'000});
  const Index count = random.between(1, std::clamp<Index>(budget / bytes, 1, 300));
  drawn.in_shape[0] = batched ? count : 1;
  drawn.out_shape[0] = count;
  windows.counting_rank = 1;
  windows.counting[0].length = count;
  for (Index at = 0; at < count * windows.columns; ++at) {
    const AxisMap& map = job.axes[windows.axes[at % windows.columns]].map;
    const Index beyond = random.one_in(20) ? random.among({1000, kMaxExtent / 2}) : 2;
    drawn.starts.push_back(random.between(-map.length() - beyond, map.size + beyond));
  }
  windows.starts = drawn.starts.data();
}

// The pad that gives one window.
Job job_of(const Windows& windows, Index window) {
  Job job = windows.job;
  job.in += window * windows.counting[0].in_stride;
  job.out += window * windows.counting[0].out_stride;
  for (int c = 0; c < windows.columns; ++c) {
    AxisMap& map = job.axes[windows.axes[c]].map;
    const Index start = windows.starts[window * windows.columns + c];
    map.before -= start;
    map.after += start;
  }
  return job;
}

void add_slowly(const Job& job, int a, Byte* sum, const Byte* term) {
  if (a == job.rank) {
    *reinterpret_cast<float*>(sum) += *reinterpret_cast<const float*>(term);
    return;
  }
  const Axis& axis = job.axes[a];
  for (Index at = 0; at < axis.map.length(); ++at) {
    const Index source = source_of(axis.map, at);
    if (source < 0) continue;
    add_slowly(job, a + 1, sum + source * axis.in_stride, term + at * axis.out_stride);
  }
}

bool cuts_rightly(const Windows& windows, const Guarded& out) {
  std::vector<Byte> expected(out.data, out.data + out.size);
  for (Index window = 0; out.size && window < windows.count(); ++window) {
    const Job job = job_of(windows, window);
    pad_slowly(job, 0, job.in, expected.data() + (job.out - out.data),
               window * windows.counting[0].fill_stride, nullptr);
  }
  cut_windows(windows);
  return std::equal(expected.begin(), expected.end(), out.data);
}

bool adds_rightly(const Windows& windows, const Guarded& sums, const Guarded& terms) {
  // Small integers, whose sum is the same in any order.
  for (const Guarded* array : {&sums, &terms}) {
    for (Index at = 0; at < array->size; at += sizeof(float)) {
      *reinterpret_cast<float*>(array->data + at) = array->data[at] % 8;
    }
  }
  std::vector<Byte> expected(sums.data, sums.data + sums.size);
  for (Index window = 0; sums.size && window < windows.count(); ++window) {
    const Job job = job_of(windows, window);
    add_slowly(job, 0, expected.data() + (job.in - sums.data), job.out);
  }
  add_windows(windows);
  return std::equal(expected.begin(), expected.end(), sums.data);
}

}  // namespace

bool check_windows(Index seed) {
  Random random(seed);
  Case drawn;
  Windows& windows = drawn.windows;
  Job& job = windows.job;
  const bool adds = random.one_in(5), batched = random.one_in(2);
  job.element = adds ? sizeof(float) : random.among({1, 1, 1, 2, 3, 4, 4, 4, 8, 12, 16, 100});
  draw(drawn, batched, random);

  const auto laid_out = [&](const std::vector<Index>& shape, Index one_in) {
    std::vector<int> order(shape.size());
    std::iota(order.begin(), order.end(), 0);
    if (random.one_in(one_in)) std::swap(order[random.between(0, job.rank - 1)], order.back());
    return lay_out(shape, order, job.element, adds || !random.one_in(one_in), random);
  };
  const Layout in_layout = laid_out(drawn.in_shape, 5), out_layout = laid_out(drawn.out_shape, 10);
  const Guarded in(in_layout.bytes, random), out(out_layout.bytes, random);
  job.in = in.data + in_layout.first;
  job.out = out.data + out_layout.first;
  CountingAxis& counting = windows.counting[0];
  counting.in_stride = batched ? in_layout.strides[0] : 0;
  counting.out_stride = out_layout.strides[0];
  counting.fill_stride = batched && random.one_in(8) ? job.element : 0;
  const Guarded fills(job.element + counting.length * counting.fill_stride, random);
  for (int a = 0; a < job.rank; ++a) {
    job.axes[a] = {job.axes[a].map,
                   in_layout.strides[a + 1],
                   out_layout.strides[a + 1],
                   0,
                   {fills.data, fills.data}};
  }
  return adds ? adds_rightly(windows, in, out) : cuts_rightly(windows, out);
}
