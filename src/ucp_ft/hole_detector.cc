#include "ucp_ft/hole_detector.h"

namespace ucxft::ft {

void HoleDetector::on_movement(Time now) {
  moved_ = now;
  asking_ = hole_ = false;
  arrived_.reset();
  confirming_query_.reset();
  own_path_answer_.reset();
}

std::optional<RequestId> HoleDetector::sample(const LaneProgress& progress, Duration patience,
                                              Time now, Duration pace) {
  if (!progress.busy || !waiting_ || progress.acknowledged != acknowledged_) {
    waiting_ = progress.busy;
    acknowledged_ = progress.acknowledged;
    on_movement(now);
    return std::nullopt;
  }
  if (!asking_) {
    if (now - moved_ < patience) {
      return std::nullopt;
    }
    asking_ = true;
    first_query_ = last_query_ + 1;
    queries_.start(now);
  }
  if (!queries_.due(now, pace)) {
    return std::nullopt;
  }
  ++last_query_;
  const Duration gap = path_is_live() ? std::max(patience, kLivePathPatience) : patience;
  if (arrived_ && !confirming_query_ && now - answered_ >= gap) {
    confirming_query_ = last_query_;
  }
  return last_query_;
}

void HoleDetector::on_answer(RequestId id, uint64_t arrived, bool over_own_path, Time now) {
  if (!asking_ || last_query_.since(id) > last_query_.since(first_query_)) {
    return;
  }
  if (over_own_path) {
    // The path is back, or was only slow: the verdict must be reached anew, with more patience.
    if (!path_is_live()) {
      answered_ = now;
      confirming_query_.reset();
      hole_ = false;
    }
    own_path_answer_ = last_query_;
  }
  if (!arrived_ || arrived > *arrived_) {
    if (arrived_) {
      moved_ = now;
    }
    arrived_ = arrived;
    answered_ = now;
    confirming_query_.reset();
    hole_ = false;
  } else if (confirming_query_ && !confirming_query_->after(id)) {
    hole_ = true;
  }
}

bool HoleDetector::path_is_live() const {
  constexpr uint32_t kRecentQueries = 3;
  return own_path_answer_ && last_query_.since(*own_path_answer_) <= kRecentQueries;
}

Time HoleDetector::deadline(Time now) const {
  if (!waiting_) {
    return kNever;
  }
  return asking_ ? queries_.next() : now + kSamplePeriod;
}

}  // namespace ucxft::ft
