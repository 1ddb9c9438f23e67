#pragma once

#include <string>

#include "diagnosis.h"

namespace ucxft::inspect {

std::string info_text(const Diagnosis& diagnosis);
std::string doctor_text(const Diagnosis& diagnosis);

}  // namespace ucxft::inspect
