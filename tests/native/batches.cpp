#include <deque>

#include "../../native/batch.hpp"
#include "../../native/pack.hpp"
#include "sweep.hpp"

namespace {

Layout random_layout(const std::vector<Index>& shape, Index element, bool plain, Random& random) {
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  return lay_out(shape, order, element, plain, random);
}

// A job that copies a new array of noise, which `arrays` keeps.
Job random_input(const std::vector<Index>& shape, Index element, std::deque<Guarded>& arrays,
                 Random& random) {
  const Layout layout = random_layout(shape, element, !random.one_in(3), random);
  Job job;
  job.in = arrays.emplace_back(layout.bytes, random).data + layout.first;
  job.element = element;
  job.rank = int(shape.size());
  for (int a = 0; a < job.rank; ++a) job.axes[a] = {AxisMap::identity(shape[a]), layout.strides[a]};
  return job;
}

}  // namespace

bool check_batch(Index seed) {
  Random random(seed);
  Batch batch;
  const Index element = random.among({1, 2, 4, 4, 8, 12}), longest = random.among({3, 40, 3000});
  const int rank = int(random.between(1, 3));
  const bool is_ragged_inside = random.one_in(3);
  std::deque<Guarded> arrays;
  std::vector<Job> items;
  for (Index count = random.between(1, 14); count--;) {
    std::vector<Index> shape{random.between(0, longest)};
    while (int(shape.size()) < rank) shape.push_back(is_ragged_inside ? random.between(1, 3) : 3);
    batch.add(items.emplace_back(random_input(shape, element, arrays, random)));
  }
  for (int a = 0; a < rank; ++a) {
    const Index length = random.one_in(4) ? random.between(1, 5) : BatchAxis::kLongest;
    batch.axes[a] = {Mode(random.one_in(3) ? random.between(0, 4) : 0),
                     Align(random.between(0, 2)),
                     Align(random.between(0, 2)),
                     length,
                     a ? 1 : random.between(1, 4),
                     !a,
                     0};
  }
  if (!batch.settle(true)) return true;

  std::vector<Index> shape{batch.count()};
  for (int a = 0; a < rank; ++a) shape.push_back(batch.axes[a].length);
  const Layout layout = random_layout(shape, element, !random.one_in(4), random);
  const Guarded out(layout.bytes, random), mask(shape[0] * shape[1], random), fill(element, random);
  batch.fill = fill.data;
  batch.out.data = out.data + layout.first;
  batch.out.is_foreign = random.one_in(2);
  std::copy(layout.strides.begin(), layout.strides.end(), batch.out.strides);
  batch.mask = {mask.data, {shape[1], 1}};

  std::vector<Byte> expected(out.data, out.data + out.size), marks;
  for (Index item = 0; out.size && item < batch.count(); ++item) {
    Job& job = items[item];
    for (int a = 0; a < rank; ++a) {
      const Index stride = job.axes[a].in_stride;
      job.axes[a] = {
          batch.map_of(item, a), stride, layout.strides[a + 1], 0, {fill.data, fill.data}};
    }
    pad_slowly(job, 0, job.in, &expected[layout.first + item * layout.strides[0]], 0, nullptr);
    job.axes[0].map.mode = Mode::constant;
    for (Index at = 0; at < shape[1]; ++at) marks.push_back(source_of(job.axes[0].map, at) >= 0);
  }
  batch.prepare();
  batch.write(0);
  return !batch.may_overlap() && std::equal(expected.begin(), expected.end(), out.data) &&
         std::equal(marks.begin(), marks.end(), mask.data);
}

bool check_pack(Index seed) {
  Random random(seed);
  std::vector<Index> shape{random.between(0, 14), random.between(0, random.among({9, 70, 4000}))};
  for (Index more = random.between(0, 2); more--;) shape.push_back(random.between(1, 3));
  std::deque<Guarded> arrays;
  const Job batch = random_input(shape, random.among({1, 4, 4, 8, 12}), arrays, random);
  const Guarded mask(shape[0] * shape[1], random);
  const Index run = random.among({2, 20, 2000});
  for (Index at = 0, mark = 0; at < mask.size; ++at) {
    if (random.one_in(run)) mark = mark ? 0 : random.between(1, 255);
    mask.data[at] = Byte(mark);
  }

  Job row = batch;
  Index row_bytes = row.element;
  for (int a = row.rank - 1; a >= 2; row_bytes *= shape[a--]) row.axes[a].out_stride = row_bytes;
  std::vector<Byte> expected;
  for (Index at = 0; at < mask.size; ++at) {
    if (!mask.data[at]) continue;
    const Index offset =
        at / shape[1] * row.axes[0].in_stride + at % shape[1] * row.axes[1].in_stride;
    expected.resize(expected.size() + row_bytes);
    pad_slowly(row, 2, row.in + offset, &expected[expected.size() - row_bytes], 0, nullptr);
  }
  const Packing packing(batch, mask.data);
  const Guarded out(packing.out_bytes(), random);
  packing.write(out.data, 0);
  return std::equal(expected.begin(), expected.end(), out.data, out.data + out.size);
}
