#pragma once

// What tests of the lane contract post, and what a purge gives back.

#include <gtest/gtest.h>

#include <ostream>
#include <string>
#include <vector>

#include "common/lane.h"

namespace ucxft::test {

inline Bytes bytes(const std::string& text) { return std::as_bytes(std::span(text)); }
inline MutableBytes writable(std::string& text) { return std::as_writable_bytes(std::span(text)); }
inline std::string text(Bytes data) {
  return {reinterpret_cast<const char*>(data.data()), data.size()};
}

using Statuses = std::vector<ucs_status_t>;

// What the owner of an operation has heard, where no purge hands it back.
struct Done final : Completion {
  void complete(ucs_status_t status) override { statuses.push_back(status); }
  void reissue(size_t /*delivered*/) override { ADD_FAILURE() << "a lane itself never reissues"; }

  Statuses statuses;
};

// Bulk data, and what its owner has heard.
struct Bulk final : Completion {
  explicit Bulk(std::string contents) : data(std::move(contents)) {}

  void complete(ucs_status_t status) override { statuses.push_back(status); }
  void reissue(size_t /*delivered*/) override { statuses.push_back(UCS_ERR_NO_PROGRESS); }

  [[nodiscard]] BulkHeader header(uint64_t offset = 0) const { return {1, offset, data.size()}; }

  std::string data;
  Statuses statuses;
};

// What a purge reports, as text: a frame, or the undelivered part of a Bulk.
struct Purged {
  [[nodiscard]] PurgeCallback callback(Statuses answers = {}) {
    return [this, answers = std::move(answers)](const Operation& operation) {
      items.push_back(
          operation.kind == Operation::Kind::kFrame
              ? text(operation.data)
              : static_cast<Bulk*>(operation.completion)->data.substr(operation.delivered));
      return items.size() <= answers.size() ? answers[items.size() - 1] : UCS_OK;
    };
  }

  std::vector<std::string> items;
};

}  // namespace ucxft::test
