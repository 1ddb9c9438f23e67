// "ucxft info" and "ucxft doctor".

#include <CLI/CLI.hpp>
#include <iostream>

#include "../seconds.h"
#include "doctor.h"
#include "json.h"
#include "library.h"
#include "report.h"

namespace ucxft::inspect {
namespace {

int dispatch(int argc, char** argv) {
  CLI::App app("Looks at the rails that ucxft would use.", "ucxft");
  app.require_subcommand(1);
  bool as_json = false;
  Patience patience;

  CLI::App* info = app.add_subcommand("info", "List this host's rails under the UCX_* settings");
  bool lists_settings = false;
  CLI::Option* settings =
      info->add_flag("--settings", lists_settings, "Print the settings in force instead");
  info->footer("The exit status is 0, or 1 if a job could not start here.");

  CLI::App* doctor = app.add_subcommand(
      "doctor", "Under a launcher, prove independent paths between the hosts, and say what to fix");
  cli::add_seconds(*doctor, "--timeout", patience.path_seconds, "How long a path may stay silent",
                   0.1, 3600);
  cli::add_seconds(*doctor, "--wait", patience.rank_seconds,
                   "How long to wait for the other ranks at each step", 0.1, 3600);
  doctor->footer(
      "Alone, it checks this host's settings. It changes nothing and needs no root. The exit "
      "status is 0 if a job would survive the loss of any one cable, 1 if not, and 2 if it cannot "
      "tell.\n\nExample: ucxft run mpirun -H a,b ucxft doctor");

  for (CLI::App* command : {info, doctor}) {
    command->add_flag("--json", as_json, "Print JSON");
  }
  settings->excludes(info->get_option("--json"));
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kCannotTell;
  }

  if (lists_settings) {
    for (const auto& [name, value] : read_settings()) {
      std::cout << "UCX_" << name << '=' << value << '\n';
    }
    return 0;
  }
  if (info->parsed()) {
    const Diagnosis diagnosis = examine_host();
    std::cout << (as_json ? info_json : info_text)(diagnosis);
    return diagnosis.hosts.front().error.empty() ? 0 : kNotProtected;
  }
  int status = kProtected;
  examine(patience, [&](const Diagnosis& diagnosis) {
    std::cout << (as_json ? doctor_json : doctor_text)(diagnosis) << std::flush;
    status = diagnosis.is_protected ? kProtected : kNotProtected;
  });
  return status;
}

}  // namespace
}  // namespace ucxft::inspect

int main(int argc, char** argv) {
  try {
    return ucxft::inspect::dispatch(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "ucxft: " << error.what() << '\n';
    return ucxft::inspect::kCannotTell;
  }
}
