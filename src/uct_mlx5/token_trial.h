#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "common/settings.h"
#include "uct_verbs/port.h"

namespace ucxft::mlx5 {

// Decides whether a port gives tokens. One that is down cannot run the PSN self-test, and has no
// lanes either, so it is believed until it first comes up. Its workers' threads share the verdict.
class TokenTrial {
 public:
  // Throws Error if the settings demand tokens and the port cannot give them.
  TokenTrial(const verbs::Port& port, const Settings& settings);

  [[nodiscard]] bool passes(const verbs::Port& port);
  [[nodiscard]] std::string reason();

 private:
  [[nodiscard]] std::optional<std::string> obstacle(const verbs::Port& port);

  void decide(bool tokens, std::string reason);

  const bool demanded_;
  std::mutex mutex_;
  std::optional<bool> verdict_;
  std::string reason_ = "the PSN self-test will run when its port comes up";
};

}  // namespace ucxft::mlx5
