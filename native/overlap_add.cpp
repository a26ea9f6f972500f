// The gradient of windows. The array of sums is split along one axis, into one part per thread.
// Each thread goes through all windows in order and adds what falls into its part. So the order of
// each sum does not depend on the number of threads.
#include "patch.hpp"
#include "thread_pool.hpp"
#include "windows.hpp"

namespace tensorpad {
namespace {

template <class Value>
class Part {
 public:
  // The part with the indices [low, high) of the job's axis `split`, or everything if that is -1.
  Part(const Windows& windows, int split, Index low, Index high)
      : windows_(windows), job_(windows.job), split_(split), low_(low), high_(high) {
    for (int a = 0; a < job_.rank; ++a) maps_[a] = job_.axes[a].map;
  }

  void add(Index begin, Index end) {
    for (Index window = begin; window < end; ++window) {
      for (int c = 0; c < windows_.columns; ++c) {
        AxisMap& map = maps_[windows_.axes[c]];
        map = map.starting_at(windows_.starts[window * windows_.columns + c]);
      }
      const Windows::Offsets offsets = windows_.offsets(window);
      visit(0, offsets.in, offsets.out);
    }
  }

 private:
  static constexpr Index kBytes = sizeof(Value);

  // Adds a patch for every combination of one run per axis, from `a` on. The offsets are in bytes.
  void visit(int a, Index sum, Index term) {
    if (a == job_.rank) {
      patch_.target = sum / kBytes;
      patch_.source = term / kBytes;
      return apply(patch_, job_.rank, false, reinterpret_cast<Value*>(const_cast<Byte*>(job_.in)),
                   reinterpret_cast<const Value*>(job_.out), [](Value& to, Value v) { to += v; });
    }
    const Index in_stride = job_.axes[a].in_stride, out_stride = job_.axes[a].out_stride;
    const AxisMap& map = maps_[a];
    for (Index output = 0, length = map.length(); output < length;) {
      const Run run = map.run_at(output, length - output);
      const auto [skip, stop] = a == split_ ? run.reading(low_, high_) : run.reading(0, map.size);
      if (skip < stop) {
        patch_.loops[a] = {stop - skip, run.step * in_stride / kBytes, out_stride / kBytes};
        visit(a + 1, sum + (run.start + skip * run.step) * in_stride,
              term + (output + skip) * out_stride);
      }
      output += run.length;
    }
  }

  const Windows& windows_;
  const Job& job_;
  const int split_;
  const Index low_, high_;
  AxisMap maps_[kMaxRank];
  Patch patch_;
};

template <class Value>
void add_in_parts(const Windows& windows, int max_threads) {
  const Job& job = windows.job;
  const Index count = windows.count(), bytes = count * job.out_bytes();
  if (!bytes) return;
  const int threads = threads_for(bytes, max_threads);
  const auto start = [&](Index length, Index part) {
    return part * (length / threads) + std::min(part, length % threads);
  };
  // With `batched`, each item's windows add only to that item, so threads can split the items.
  if (const CountingAxis& items = windows.counting[0];
      windows.counting_rank && items.in_stride && items.length >= threads) {
    return parallel_for(threads, threads, bytes, [&](Index part) {
      const Index each = count / items.length;
      Part<Value>(windows, -1, 0, 0)
          .add(start(items.length, part) * each, start(items.length, part + 1) * each);
    });
  }
  int split = 0;
  while (split < job.rank && job.axes[split].map.size < threads) ++split;
  if (split == job.rank) return Part<Value>(windows, -1, 0, 0).add(0, count);
  const Index size = job.axes[split].map.size;
  parallel_for(threads, threads, bytes, [&](Index part) {
    Part<Value>(windows, split, start(size, part), start(size, part + 1)).add(0, count);
  });
}

}  // namespace

void add_windows(const Windows& windows, int max_threads) noexcept {
  (windows.job.element == 4 ? add_in_parts<float> : add_in_parts<double>)(windows, max_threads);
}

}  // namespace tensorpad
