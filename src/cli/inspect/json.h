#pragma once

// All that is JSON is in json.cc, which is slow to compile.

#include <string>

#include "diagnosis.h"

namespace ucxft::inspect {

// The ranks that stand for their hosts.
using Roster = std::vector<unsigned>;

// A Greeting, a Roster, a Host or Observations, in letters and digits.
template <typename Record>
std::string encode(const Record& record);

// Throws std::exception.
template <typename Record>
Record decode(const std::string& text);

std::string info_json(const Diagnosis& diagnosis);
std::string doctor_json(const Diagnosis& diagnosis);

}  // namespace ucxft::inspect
