#include "buffer_pool.hpp"

#include <cstdint>
#include <mutex>
#include <new>

#ifdef _WIN32
#include <windows.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace tensorpad {
namespace {

constexpr int kMaxBuffers = 64;

// Precedes each buffer.
struct alignas(64) Header {
  std::size_t capacity;

  std::size_t mapped() const { return sizeof(Header) + capacity; }
};

// Bypasses malloc, so that freeing a buffer returns its memory to the operating system.
Header* map_buffer(std::size_t capacity) {
  const std::size_t bytes = sizeof(Header) + capacity;
#ifdef _WIN32
  void* start = VirtualAlloc(nullptr, bytes, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE);
#else
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (start == MAP_FAILED) start = nullptr;
#endif
  return start ? new (start) Header{capacity} : nullptr;
}

void unmap_buffer(Header* header) {
#ifdef _WIN32
  VirtualFree(header, 0, MEM_RELEASE);
#else
  munmap(header, header->mapped());
#endif
}

// Adds up to an eighth, so that outputs of similar sizes can reuse each other's buffers. Pages that
// are never touched take no memory.
std::size_t round_up(std::size_t bytes) {
  std::size_t step = 4096;
  while (step * 16 <= bytes) step *= 2;
  return (bytes + step - 1) / step * step;
}

struct Pool {
  std::mutex mutex;
  std::size_t limit = 256 << 20, held = 0;
  int count = 0;
  Header* idle[kMaxBuffers];  // oldest first

  Header* take(int at) {
    Header* header = idle[at];
    for (--count; at < count; ++at) idle[at] = idle[at + 1];
    held -= header->mapped();
    return header;
  }

  void shrink_to(std::size_t bytes) {
    while (held > bytes) unmap_buffer(take(0));
  }
};

Pool& pool = *new Pool;  // never destroyed: arrays may be freed during exit

}  // namespace

void* acquire_buffer(std::size_t bytes, bool huge_pages) {
  if (bytes > SIZE_MAX / 2) return nullptr;
  const std::lock_guard<std::mutex> lock(pool.mutex);
  for (int at = pool.count - 1; at >= 0; --at) {  // the newest is the likeliest to be in cache
    const std::size_t capacity = pool.idle[at]->capacity;
    if (bytes <= capacity && capacity <= bytes + bytes / 2) return pool.take(at) + 1;
  }
  Header* header = map_buffer(round_up(bytes));
  if (!header) {
    pool.shrink_to(0);
    header = map_buffer(bytes);
  }
  if (!header) return nullptr;
  if (huge_pages) advise_huge_pages(header + 1, bytes);
  return header + 1;
}

void release_buffer(void* buffer) {
  if (!buffer) return;
  Header* header = static_cast<Header*>(buffer) - 1;
  const std::lock_guard<std::mutex> lock(pool.mutex);
  if (header->mapped() > pool.limit) return unmap_buffer(header);
  pool.shrink_to(pool.limit - header->mapped());
  if (pool.count == kMaxBuffers) unmap_buffer(pool.take(0));
  pool.idle[pool.count++] = header;
  pool.held += header->mapped();
}

std::size_t buffer_capacity(const void* buffer) {
  return (static_cast<const Header*>(buffer) - 1)->capacity;
}

void set_pool_limit(std::size_t bytes) {
  const std::lock_guard<std::mutex> lock(pool.mutex);
  pool.shrink_to(pool.limit = bytes);
}

std::size_t pool_limit() {
  const std::lock_guard<std::mutex> lock(pool.mutex);
  return pool.limit;
}

std::size_t pooled_bytes() {
  const std::lock_guard<std::mutex> lock(pool.mutex);
  return pool.held;
}

void advise_huge_pages([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::uintptr_t kHugePage = 2 << 20;
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  const std::uintptr_t first = (address + kHugePage - 1) & ~(kHugePage - 1);
  const std::uintptr_t end = (address + bytes) & ~(kHugePage - 1);
  if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_HUGEPAGE);
#endif
}

bool map_if_untouched([[maybe_unused]] void* start, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_POPULATE_WRITE
  static const std::uintptr_t page = sysconf(_SC_PAGESIZE);
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  const std::uintptr_t first = (address + page - 1) & ~(page - 1),
                       end = (address + bytes) & ~(page - 1);
  void* const pages = reinterpret_cast<void*>(first);
  unsigned char state;
  return first < end && !mincore(pages, page, &state) && !(state & 1) &&
         !madvise(pages, end - first, MADV_POPULATE_WRITE);
#else
  return false;
#endif
}

}  // namespace tensorpad
