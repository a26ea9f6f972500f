// Writes rows with narrow borders, one whole row at a time. A separate pass for each border would
// take more stores. It would also leave the memory bus idle while it works on cached rows.
#pragma once

#include <optional>

#include "kernels.hpp"
#include "plan.hpp"

namespace tensorpad {

// The frame for the plan's rows, or nothing if a frame cannot write them.
std::optional<Frame> find_frame(const Plan& plan, const Kernels& kernels);

}  // namespace tensorpad
