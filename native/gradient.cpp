// The result is cut into boxes that fit the cache, and each box is written by one thread. First
// each element gets the gradient of its own copy in the output, outside the borders. That is a pad
// with the widths negated. Then the borders' gradients are added, for each combination of one run
// per axis.
#include "gradient.hpp"

#include <atomic>
#include <memory>
#include <new>
#include <type_traits>

#include "half.hpp"
#include "patch.hpp"
#include "thread_pool.hpp"

namespace tensorpad {
namespace {

// `count` inputs from `first` on, whose copies are the outputs `output`, `output + step`, ...
struct Reading {
  Index first, count, output, step;
};

// Where the inputs in [low, high) are in the output, leaving aside their copies in the borders.
Reading own_outputs(const AxisMap& map, Index low, Index high) {
  const Index step = map.interior + 1;
  const auto inputs_before = [&](Index output) {
    return std::clamp<Index>((output - map.before + step - 1) / step, 0, map.size) + map.offset;
  };
  const Index first = std::max(low, inputs_before(0));
  const Index count = std::min(high, inputs_before(map.length())) - first;
  if (count <= 0) return {low, 0, 0, 0};
  return {first, count, map.before + (first - map.offset) * step, count > 1 ? step : 0};
}

// A contiguous part of the result. It has one index of each axis outside `split`, up to `rows`
// indices of that axis, and all of the axes inside it.
template <class Value>
class Box {
 public:
  Box(const GradientJob& job, int split, Index rows, Index number) : job_(job) {
    Index start = 0, stride = 1;
    for (int a = job.rank - 1; a >= 0; --a) {
      const Index extent = job.axes[a].extent;
      const Index length = a > split ? extent : a == split ? rows : 1;
      const Index parts = (extent + length - 1) / length;
      low_[a] = number % parts * length;
      high_[a] = std::min(low_[a] + length, extent);
      number /= parts;
      strides_[a] = stride;
      start += low_[a] * stride;
      stride *= extent;
      size_ *= high_[a] - low_[a];
    }
    result_ = reinterpret_cast<Value*>(job.result) + start;
  }

  void copy_own_outputs(int max_threads) const {
    static constexpr Byte kZero[sizeof(Value)] = {};
    Job copy;
    copy.in = job_.upstream;
    copy.out = reinterpret_cast<Byte*>(result_);
    copy.element = sizeof(Value);
    copy.rank = job_.rank;
    for (int a = 0; a < job_.rank; ++a) {
      const Reading own = own_outputs(job_.axes[a].map, low_[a], high_[a]);
      const Index stride = job_.axes[a].upstream_stride * copy.element;
      const AxisMap map{
          own.count, own.first - low_[a], high_[a] - own.first - own.count, Mode::constant, 0, 0};
      copy.axes[a] = {map, own.step * stride, strides_[a] * copy.element, 0, {kZero, kZero}};
      copy.in += own.output * stride;
    }
    pad(copy, max_threads);
  }

  bool add_borders() const {
    const auto* upstream = reinterpret_cast<const Value*>(job_.upstream);
    if constexpr (std::is_floating_point_v<Value>) {
      each_border(false, result_, upstream, [](Value& sum, Value term) { sum += term; });
    } else {
      // Sum in float32, but convert only the elements to which a border adds something.
      const std::unique_ptr<float[]> sums(new (std::nothrow) float[size_]);
      if (!sums) return false;
      each_border(true, sums.get(), result_, [](float& sum, Value own) { sum = float(own); });
      each_border(false, sums.get(), upstream, [](float& sum, Value term) { sum += float(term); });
      each_border(true, result_, sums.get(), [](Value& total, float sum) { total = Value(sum); });
    }
    return true;
  }

 private:
  template <class Target, class Source, class Operation>
  void each_border(bool in_box, Target* target, const Source* source, Operation operation) const {
    Patch patch;
    visit(0, 0, 0, false, patch,
          [&] { apply(patch, job_.rank, in_box, target, source, operation); });
  }

  // Tries every combination of one run for each axis from `a` on. Calls `use` for each resulting
  // `patch` that lies in a border on at least one axis.
  template <class Use>
  void visit(int a, Index target, Index source, bool in_border, Patch& patch, Use use) const {
    if (a == job_.rank) {
      patch.target = target;
      patch.source = source;
      if (in_border) use();
      return;
    }
    const AxisMap& map = job_.axes[a].map;
    const Index low = low_[a], high = high_[a], stride = job_.axes[a].upstream_stride;
    const auto descend = [&](Run run, Index output, Index output_step, bool is_border) {
      patch.loops[a] = {run.length, run.step * strides_[a], output_step * stride};
      visit(a + 1, target + (run.start - low) * strides_[a], source + output * stride,
            in_border || is_border, patch, use);
    };
    if (const Reading own = own_outputs(map, low, high); own.count) {
      descend({own.count, own.first, 1}, own.output, own.step, false);
    }
    if (map.has_fill_mode()) return;
    for (Index output = 0, length = map.length(); output < length;) {
      const Run run = map.run_at(output, length - output);
      const auto [skip, stop] = run.reading(low, high);
      if (skip < stop && (output < map.before || output >= map.before + map.size)) {
        descend({stop - skip, run.start + skip * run.step, run.step}, output + skip, 1, true);
      }
      output += run.length;
    }
  }

  const GradientJob& job_;
  Value* result_;
  Index size_ = 1, low_[kMaxRank], high_[kMaxRank], strides_[kMaxRank];
};

bool is_untouched(const GradientAxis& axis) {
  return axis.map.is_identity() && axis.map.size == axis.extent;
}

// Merges adjacent unpadded axes, so that there are fewer and longer loops.
void simplify(const GradientJob& job, GradientJob& simple) {
  simple.upstream = job.upstream;
  simple.result = job.result;
  simple.rank = 0;
  for (int a = 0; a < job.rank; ++a) {
    GradientAxis axis = job.axes[a];
    if (is_untouched(axis)) {
      if (axis.extent == 1) continue;
      const GradientAxis* outer = simple.rank ? &simple.axes[simple.rank - 1] : nullptr;
      if (outer && is_untouched(*outer) &&
          outer->upstream_stride == axis.extent * axis.upstream_stride) {
        axis.extent *= simple.axes[--simple.rank].extent;
      }
      axis.map = AxisMap::identity(axis.extent);
    }
    simple.axes[simple.rank++] = axis;
  }
  if (!simple.rank) simple.axes[simple.rank++] = {AxisMap::identity(1), 1, 0};
}

template <class Value>
bool sum_boxes(const GradientJob& job, int max_threads) {
  Index numbers = 1;
  bool has_borders = false;
  for (int a = 0; a < job.rank; ++a) {
    const AxisMap& map = job.axes[a].map;
    numbers *= job.axes[a].extent;
    has_borders |= !map.has_fill_mode() && (map.before > 0 || map.after > 0);
  }
  if (!has_borders) {
    Box<Value>(job, 0, job.axes[0].extent, 0).copy_own_outputs(max_threads);
    return true;
  }
  const Index bytes = numbers * Index{sizeof(Value)};
  const int threads = threads_for(bytes, max_threads);
  const Index most = std::min(threads > 1 ? numbers / (threads * tuning::kItemsPerThread) : numbers,
                              tuning::kMaxBoxNumbers);
  int split = 0;
  Index slab = numbers / job.axes[0].extent;
  while (slab > most) slab /= job.axes[++split].extent;
  const Index extent = job.axes[split].extent;
  const Index parts = (extent - 1) / (most / slab) + 1, rows = (extent - 1) / parts + 1;
  const Index boxes = numbers / (slab * extent) * ((extent - 1) / rows + 1);

  std::atomic<bool> complete{true};
  parallel_for(boxes, threads, bytes, [&](Index number) {
    const Box<Value> box(job, split, rows, number);
    box.copy_own_outputs(1);
    if (!box.add_borders()) complete = false;
  });
  return complete;
}

}  // namespace

bool sum_gradient(const GradientJob& job, int max_threads) noexcept {
  const auto is_empty = [](const GradientAxis& axis) { return !axis.extent; };
  if (std::any_of(job.axes, job.axes + job.rank, is_empty)) return true;
  GradientJob simple;
  simplify(job, simple);
  switch (job.number) {
    case Number::float16:
      return sum_boxes<Float16>(simple, max_threads);
    case Number::bfloat16:
      return sum_boxes<BFloat16>(simple, max_threads);
    case Number::float32:
      return sum_boxes<float>(simple, max_threads);
    default:
      return sum_boxes<double>(simple, max_threads);
  }
}

}  // namespace tensorpad
