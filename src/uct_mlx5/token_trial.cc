#include "uct_mlx5/token_trial.h"

#include "common/log.h"
#include "uct_mlx5/self_test.h"

namespace ucxft::mlx5 {

TokenTrial::TokenTrial(const verbs::Port& port, const Settings& settings)
    : demanded_(settings.failover_mode == FailoverMode::kToken) {
  if (settings.failover_mode == FailoverMode::kSw) {
    decide(false, "UCX_FAILOVER_MODE=sw is set");
    return;
  }
  const std::optional<std::string> cause =
      settings.indirect_atomic ? "UCX_IB_INDIRECT_ATOMIC=y is set" : obstacle(port);
  if (cause && demanded_) {
    throw Error(UCS_ERR_UNSUPPORTED,
                "UCX_FAILOVER_MODE=token, but " + port.name() + " cannot give tokens: " + *cause);
  }
  if (cause) {
    decide(false, *cause);
    UCXFT_INFO("%s uses failover mode sw: %s", port.name().c_str(), cause->c_str());
  }
}

bool TokenTrial::passes(const verbs::Port& port) {
  const std::lock_guard hold(mutex_);
  // The job is running by now, and is not ended over a spare rail.
  if (const std::optional<std::string> cause = verdict_ ? std::nullopt : obstacle(port)) {
    decide(false, *cause);
    ucs_log(demanded_ ? UCS_LOG_LEVEL_WARN : UCS_LOG_LEVEL_INFO,
            "ucxft: %s uses failover mode sw: %s", port.name().c_str(), cause->c_str());
  }
  return verdict_.value_or(true);
}

std::string TokenTrial::reason() {
  const std::lock_guard hold(mutex_);
  return reason_;
}

void TokenTrial::decide(bool tokens, std::string reason) {
  verdict_ = tokens;
  reason_ = std::move(reason);
}

std::optional<std::string> TokenTrial::obstacle(const verbs::Port& port) {
  try {
    run_psn_self_test(port);
    decide(true, "it passed the PSN self-test");
  } catch (const Error& error) {
    if (port.up() && port.is_still_up()) {
      return std::string("it failed the PSN self-test: ") + error.what();
    }
  }
  return std::nullopt;
}

}  // namespace ucxft::mlx5
