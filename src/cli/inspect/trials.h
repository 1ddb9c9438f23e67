#pragma once

#include <chrono>
#include <functional>
#include <optional>

#include "lane_trial.h"
#include "netlink.h"
#include "packet_trial.h"

namespace ucxft::inspect {

using Seconds = std::chrono::duration<double>;

// Tries all of one host's paths at once.
class Trials {
 public:
  static constexpr int kMostPatiences = 3;  // however slowly results trickle in

  // Opens the rails and fills in their contacts. A failure goes to Host::error.
  explicit Trials(Host& host);

  // Returns once every path is proved, or none has got further for `patience`.
  Observations run(Circle circle, Seconds patience);

  // Goes on answering the partners, who may be slower, until `wait` has returned.
  void serve_during(const std::function<void()>& wait);

 private:
  struct OnRail {
    LaneTrial lanes;
    std::optional<PacketTrial> packets;
  };

  void step();
  [[nodiscard]] size_t missing_results() const;
  void consult_kernel();

  Neighbours earlier_neighbours_ = Netlink().neighbours();
  Circle circle_;
  Observations paths_;
  std::map<unsigned, OnRail> rails_;
};

}  // namespace ucxft::inspect
