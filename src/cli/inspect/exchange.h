#pragma once

#include <memory>
#include <string>

namespace ucxft::inspect {

// The launcher's key-value store, which needs none of the rails. Keys and values are letters and
// digits. Everything throws std::runtime_error.
class Exchange {
 public:
  virtual ~Exchange() = default;

  [[nodiscard]] unsigned rank() const { return rank_; }
  [[nodiscard]] unsigned size() const { return size_; }

  virtual void put(const std::string& key, const std::string& value) = 0;

  // Waits for all ranks. After it, each can get what any has put.
  virtual void fence() = 0;

  virtual std::string get(unsigned rank, const std::string& key) = 0;

  // Without this the launcher ends the whole job when we exit, as it should after an error.
  virtual void leave() = 0;

 protected:
  unsigned rank_ = 0;
  unsigned size_ = 1;
};

// Each returns null if the launcher does not offer it.
std::unique_ptr<Exchange> join_pmi();
std::unique_ptr<Exchange> join_pmix();

}  // namespace ucxft::inspect
