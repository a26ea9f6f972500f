// Narrow borders as a few shuffles, so that each row is written whole before the next. Out of the
// nearest caches, a second pass for the borders would leave the memory bus idle.
#pragma once

#include <optional>

#include "kernels.hpp"
#include "plan.hpp"

namespace tensorpad {

// The frame of the plan's rows, if they have one and it pays.
std::optional<Frame> find_frame(const Plan& plan, const Kernels& kernels);

}  // namespace tensorpad
