// Recycles large buffers, because touching fresh pages costs more than padding into them.
#pragma once

#include <cstddef>

namespace tensorpad {

// A buffer of unspecified contents, aligned to a cache line; null if there is no memory.
void* acquire_buffer(std::size_t bytes, bool huge_pages);
void release_buffer(void* buffer);
std::size_t buffer_capacity(const void* buffer);

// The most bytes kept for reuse. Lowering it frees the excess at once.
void set_pool_limit(std::size_t bytes);
std::size_t pool_limit();
std::size_t pooled_bytes();

// Asks for huge pages under a large range that is about to be written for the first time.
void advise_huge_pages(void* start, std::size_t bytes);
// If a range's first page is not in memory yet, faults in all its pages with one system call, and
// returns true. It works only on Linux.
bool map_if_untouched(void* start, std::size_t bytes);

}  // namespace tensorpad
