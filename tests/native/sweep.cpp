// Seeded random pads, windows and batches through the kernel alone, on every instruction set,
// checked byte by byte. Meant for sanitizers and emulators. usage: sweep ROUNDS [CALLERS]
#include "sweep.hpp"

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "../../native/kernels.hpp"
#include "../../native/thread_pool.hpp"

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
          const bool is_batch_right = seed % 8 || (check_batch(seed) && check_pack(seed));
          if (check_pad(seed) && (seed % 2 || check_windows(seed)) && is_batch_right) continue;
          std::fprintf(stderr, "%s: wrong bytes with seed %lld\n", kernels->name, (long long)seed);
          std::_Exit(1);
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
    std::printf("%s: %lld rounds are right\n", kernels->name, (long long)rounds);
  }
}
