#include "ucp/protection/verdict.h"

#include <dlfcn.h>

#include <cstring>
#include <mutex>
#include <set>

#include "common/error.h"
#include "ucp/protection/announce.h"
#include "ucp/protection/cover.h"
#include "ucp/protection/launcher_link.h"
#include "ucp/protection/startup.h"
#include "ucp/worker.h"
#include "ucxft/detail/text.h"

namespace ucxft::protection {
namespace {

constexpr size_t kPathsToSurvive = 2;

// A program that links us has ucxft.h to ask, and its stderr is its own.
bool is_preloaded() {
  const char* list = std::getenv("LD_PRELOAD");
  return ucxft_private_startup != nullptr ||
         (list != nullptr && std::strstr(list, "libucxft.so") != nullptr);
}

std::string describe(const Cover& cover) {
  const size_t count = cover.paths.size();
  return (count == 0   ? "no path"
          : count == 1 ? "only 1 path"
                       : std::to_string(count) + " independent paths") +
         " between " + cover.hosts + (count > 0 ? ": " + join(cover.paths) : "") +
         (cover.down.empty() ? "" : "; down: " + join(cover.down));
}

std::string describe_shortage(const Cover& cover, unsigned required) {
  return "required paths are missing: the job asks for " + std::to_string(required) + ", and has " +
         describe(cover);
}

// Open MPI's other one-sided components reach the network without UCP; pt2pt sends messages.
std::string bypass() {
  // srun does not set the variable, and the symbol is hidden if MPI was opened privately.
  if (std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr &&
      dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world") == nullptr) {
    return "";
  }
  const char* setting = std::getenv("OMPI_MCA_osc");
  const std::string list = setting != nullptr ? setting : "";
  const bool allows_rdma =
      list.empty() || (list.find("rdma") != std::string::npos) != list.starts_with('^');
  return allows_rdma ? "; one-sided traffic may bypass UCX unless OMPI_MCA_osc=ucx,sm" : "";
}

void warn_of_launcher(const Cover& cover) {
  for (const std::string& interface : launcher_interfaces()) {
    const auto rail = cover.rails.find(locate_interface("/sys/class/net/" + interface).connector);
    if (rail != cover.rails.end()) {
      announce(News::kBad,
               ("the launcher's own connection is not protected, and it shares the rail " +
                rail->second + ": losing that rail can still end the job")
                   .c_str());
      return;
    }
  }
}

// What this process has seen of its job.
class Verdict {
 public:
  static Verdict& instance() {
    static Verdict& verdict = *new Verdict;  // the keeper may meet a peer while the process exits
    return verdict;
  }

  void meet(const Worker& worker, const Address& peer) {
    const Startup startup =
        ucxft_private_startup != nullptr ? ucxft_private_startup() : Startup::kUnwatched;
    const std::scoped_lock lock(mutex_);
    required_ = worker.context().settings.required_paths;
    const bool tells = (startup == Startup::kUnwatched || began_on_one_host_) && speaks_for_job() &&
                       is_preloaded();
    if (startup == Startup::kUnderWay) {
      processes_.insert(peer.name);
    } else if (!tells && required_ == 0) {
      return;
    }
    std::optional<Cover> cover = survey(worker, peer);
    if (!cover) {
      return;
    }
    if (startup == Startup::kUnderWay) {
      note(peer, *cover);
    } else if (cover->paths.size() < required_) {
      const std::string why = describe_shortage(*cover, required_);
      if (startup == Startup::kReported) {
        // Or else this rank got ahead of the one that checks for its host.
        end_job(why.c_str(), began_on_one_host_);
      }
      throw Error(UCS_ERR_UNREACHABLE, why);
    } else if (tells && is_news(*cover)) {
      note(peer, *cover);
      tell();
    }
  }

  Report report() {
    const std::scoped_lock lock(mutex_);
    const size_t processes = std::exchange(processes_, {}).size();
    if (weakest_ && weakest_->paths.size() < required_) {
      end_job(describe_shortage(*weakest_, required_).c_str(), speaks(required_));
    }
    if (weakest_) {
      if (speaks(kPathsToSurvive)) {
        tell();
      }
    } else if (processes < job_size()) {
      return processes == 0 ? Report::kNoPeers : Report::kTooFewPeers;
    } else if (speaks_for_job()) {
      began_on_one_host_ = true;
      announce(News::kGood, "nothing to protect: all ranks are on one host");
    }
    return Report::kGiven;
  }

 private:
  [[nodiscard]] bool is_news(const Cover& cover) const {
    return !weakest_ ||
           (cover.paths.size() < kPathsToSurvive && weakest_->paths.size() >= kPathsToSurvive);
  }

  void note(const Address& peer, const Cover& cover) {
    const auto strength = [](const Cover& one) {
      return std::pair(one.paths.size(), one.one_card.empty());
    };
    hosts_.insert(peer.host);
    most_paths_ = std::max(most_paths_, cover.paths.size());
    if (!weakest_ || strength(cover) < strength(*weakest_)) {
      weakest_ = cover;
    }
  }

  // Rank 0 sees every host's rails, but neither their carriers nor how two others fit together.
  [[nodiscard]] bool speaks(size_t wanted) const {
    const bool only_we_see_it =
        !weakest_->down.empty() || (most_paths_ >= wanted && weakest_->peer_rails >= wanted);
    return speaks_for_job() ||
           (speaks_for_host() && weakest_->paths.size() < wanted && only_we_see_it);
  }

  void tell() const {
    const Cover& cover = *weakest_;
    if (cover.paths.size() < kPathsToSurvive) {
      announce(News::kBad, ("NOT protected: " + describe(cover)).c_str());
      return;
    }
    const std::string among = hosts_.size() > 1 ? "; no fewer to the other hosts (" +
                                                      std::to_string(hosts_.size() + 1) + " in all)"
                                                : "";
    const std::string gaps =
        (cover.one_card.empty() ? "" : "; they share a card on " + cover.one_card) + bypass();
    const std::string line =
        (gaps.empty() ? "protected: " : "partly protected: ") + describe(cover) + among + gaps;
    announce(gaps.empty() && cover.down.empty() ? News::kGood : News::kBad, line.c_str());
    warn_of_launcher(cover);
  }

  std::mutex mutex_;
  unsigned required_ = 0;
  bool began_on_one_host_ = false;   // it may yet spawn ranks on another, or connect to some
  std::set<std::string> processes_;  // met during the runtime's start
  std::set<uint64_t> hosts_;
  std::optional<Cover> weakest_;
  size_t most_paths_ = 0;
};

}  // namespace

void meet(const Worker& worker, const Address& peer) { Verdict::instance().meet(worker, peer); }

}  // namespace ucxft::protection

ucxft::protection::Report ucxft_private_report() {
  return ucxft::protection::Verdict::instance().report();
}
