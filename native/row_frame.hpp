// Rows with narrow borders, each written whole before the next. Going over them again for each
// border would cost more stores, and out of the nearest caches would leave the memory bus idle.
#pragma once

#include <optional>

#include "kernels.hpp"
#include "plan.hpp"

namespace tensorpad {

// The frame of the plan's rows, if they have one.
std::optional<Frame> find_frame(const Plan& plan, const Kernels& kernels);

}  // namespace tensorpad
