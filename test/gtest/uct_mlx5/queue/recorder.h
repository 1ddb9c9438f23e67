#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <map>
#include <ostream>
#include <vector>

#include "gtest/common/pattern.h"
#include "ucxft/mlx5/operation.h"

namespace ucxft::mlx5 {

inline std::ostream& operator<<(std::ostream& out, Fault fault) { return out << describe(fault); }

// Tests number their contexts from 1.
inline void* context(uintptr_t id) { return reinterpret_cast<void*>(id); }
inline uintptr_t id_of(void* context) { return reinterpret_cast<uintptr_t>(context); }

inline std::vector<std::byte> pattern_bytes(size_t size, size_t seed = 0) {
  const std::string data = test::pattern(size, seed);
  const Bytes bytes = std::as_bytes(std::span(data));
  return {bytes.begin(), bytes.end()};
}

inline std::vector<std::byte> payload_of(const Wqe& wqe, size_t offset = 0) {
  std::vector<std::byte> bytes(wqe.length);
  bytes.resize(wqe.copy_payload(offset, bytes));
  return bytes;
}

using Completions = std::vector<std::pair<uintptr_t, ucs_status_t>>;

// The owner of a queue, who writes down all that it is told.
struct Recorder final : CompletionHandler {
  void on_complete(void* context, ucs_status_t status) override {
    completed.emplace_back(id_of(context), status);
    if (after_completion) {
      after_completion();
    }
  }

  PurgeCallback callback() {
    return [this](const Operation& operation) {
      reported.push_back(operation);
      const auto refusal = refusals.find(id_of(operation.context));
      return refusal == refusals.end() ? UCS_OK : refusal->second;
    };
  }

  [[nodiscard]] std::vector<uintptr_t> reported_ids() const {
    std::vector<uintptr_t> ids;
    ids.reserve(reported.size());
    for (const Operation& operation : reported) {
      ids.push_back(id_of(operation.context));
    }
    return ids;
  }

  std::map<uintptr_t, ucs_status_t> refusals;
  std::function<void()> after_completion;
  Completions completed;
  std::vector<Operation> reported;
};

}  // namespace ucxft::mlx5
