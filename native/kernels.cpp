#include "kernels.hpp"

#include <atomic>
#include <cstring>
#include <initializer_list>

namespace tensorpad {
namespace {

std::atomic<const Kernels*> active{supported_kernels(0)};

}  // namespace

const Kernels* supported_kernels(int rank) {
  for (auto* kernels : {avx512_kernels(), avx2_kernels(), neon_kernels(), portable_kernels()}) {
    if (kernels && rank-- == 0) return kernels;
  }
  return nullptr;
}

const Kernels& active_kernels() { return *active.load(std::memory_order_relaxed); }

bool select_kernels(const char* name) {
  for (int rank = 0; const Kernels* kernels = supported_kernels(rank); ++rank) {
    if (std::strcmp(kernels->name, name) == 0) {
      active = kernels;
      return true;
    }
  }
  return false;
}

}  // namespace tensorpad
