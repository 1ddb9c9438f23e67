#pragma once

#include <functional>

#include "diagnosis.h"

namespace ucxft::inspect {

// The exit statuses.
inline constexpr int kProtected = 0;
inline constexpr int kNotProtected = 1;
inline constexpr int kCannotTell = 2;

struct Patience {
  double path_seconds = 2;
  double rank_seconds = 30;
};

// Examines the job that this process is a rank of, or else its host. Only rank 0 gets the result,
// and shows it before any rank ends. Ends the process if a step takes too long. Throws
// std::exception.
void examine(const Patience& patience, const std::function<void(const Diagnosis&)>& show);

// This host alone, under a launcher too.
Diagnosis examine_host();

}  // namespace ucxft::inspect
