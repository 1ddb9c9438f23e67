#include <unistd.h>

#include <memory>

#include "environment.h"
#include "programs.h"
#include "subcommands.h"
#include "ucxft/detail/text.h"

namespace ucxft::cli {
namespace {

struct Options {
  std::vector<std::string> ports;
  bool full = false;
};

int selftest(const Options& options) {
  std::vector<std::string> command{own_helper("gtest_hardware"), "--gtest_brief=1"};
  if (access(command.front().c_str(), X_OK) != 0) {
    throw std::runtime_error("cannot run " + command.front() + ": build with UCXFT_SELFTEST=ON");
  }
  if (!options.full) {
    command.emplace_back("--short");
  }
  set_variable("UCXFT_TEST_DEVICES", join(options.ports, ","));
  return become(std::move(command));
}

}  // namespace

void add_selftest(CLI::App& app, Action& action) {
  const auto options = std::make_shared<Options>();
  CLI::App* command =
      app.add_subcommand("selftest", "Check this host's RDMA cards for what failover relies on");
  command->add_option("PORT", options->ports, "Pairs of ports that reach each other");
  command->add_flag("--full", options->full, "Run the whole hardware suite");
  command->footer(
      "By default each active port talks to itself. It needs no root. The exit status is 0 if all "
      "pass, 1 if not, and 77 if there is no port.\n\nExample: ucxft selftest mlx5_0:1 mlx5_1:1");
  command->callback([&action, options] { action = [options] { return selftest(*options); }; });
}

}  // namespace ucxft::cli
