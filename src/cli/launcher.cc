#include "launcher.h"

#include <strings.h>

#include <algorithm>
#include <filesystem>

#include "environment.h"
#include "launcher_options.h"
#include "preload.h"
#include "programs.h"

namespace ucxft::cli {
namespace {

using Words = std::vector<std::string>;

const Words kForwarded{"LD_PRELOAD", "UCX_*",        "UCXFT_QUIET",
                       "MPI_UCX_*",  "OSHMEM_UCX_*", "MPIR_PARAM_COREDUMP_ON_ABORT"};

// Open MPI 4 sends the variables that start with OMPI_, so the others travel under such a name.
const std::string kCarried = "OMPI_UCXFT_";

// PMIx's list, unlike -x and mca_base_env_list, takes patterns, covers every program of an MPMD
// command line, and leaves those two to the user, whose values then win.
void forward_with_open_mpi_5() {
  constexpr const char* kList = "PMIX_MCA_pmdl_ompi_include_envars";
  set_default(kList, "OMPI_*,OPAL_*");  // PMIx's own default
  std::string list = with_item(variable(kList), "OMPI_*", ',');
  for (const std::string& pattern : kForwarded) {
    list = with_item(list, pattern, ',');
  }
  set_variable(kList, list);
}

// Its own ways to name variables exclude each other, so any that we took would break a user's.
void forward_with_open_mpi_4() {
  for (const std::string& name : variables_like(kForwarded)) {
    set_variable((kCarried + name).c_str(), variable(name.c_str()));
  }
  constexpr const char* kAgent = "OMPI_MCA_orte_fork_agent";
  if (const std::string users = variable(kAgent); users.find(kAsRankOption) == std::string::npos) {
    set_variable(kAgent, own_program().string() + " run " + kAsRankOption + " --" +
                             (users.empty() ? "" : " " + users));
  }
}

// An item is NAME or NAME=VALUE.
std::string with_preload_if_assigned(const std::string& item) {
  const std::string assignment = "LD_PRELOAD=";
  return item.starts_with(assignment) ? assignment + with_preload(item.substr(assignment.size()))
                                      : item;
}

// srun takes ALL, NONE or a list. A name without a value gets the one that it has here.
std::string widen_export(const std::string& list) {
  std::string wider;
  Words missing = variables_like(kForwarded);
  std::ranges::copy(variables_like({"OMPI_MCA_*"}), std::back_inserter(missing));
  for (const std::string& item : split(list, ",")) {
    if (strcasecmp(item.c_str(), "NONE") == 0 || strcasecmp(item.c_str(), "NIL") == 0) {
      continue;
    }
    if (strcasecmp(item.c_str(), "ALL") == 0) {
      missing.clear();
    }
    std::erase(missing, item.substr(0, item.find('=')));
    wider += (wider.empty() ? "" : ",") + with_preload_if_assigned(item);
  }
  for (const std::string& name : missing) {
    wider = with_item(wider, name, ',');
  }
  return wider;
}

void amend_srun(Words& command) {
  const std::string option = "--export";
  for (const size_t i : launcher_options(command)) {
    if (command[i].starts_with(option + "=")) {
      command[i] = option + "=" + widen_export(command[i].substr(option.size() + 1));
    } else if (command[i] == option && i + 1 < command.size()) {
      command[i + 1] = widen_export(command[i + 1]);
    }
  }
}

// Hydra sends the whole environment unless it is told otherwise, and then still what -genv names.
void amend_mpirun(Words& command) {
  const auto program = find_program(command.front());
  bool restricted = !variable("HYDRA_ENV").empty() && program &&
                    std::filesystem::canonical(*program).extension() == ".hydra";
  Words missing = variables_like(kForwarded);
  for (const size_t i : launcher_options(command)) {
    const std::string option = command[i].substr(command[i].starts_with("--") ? 2 : 1);
    for (const char* restriction : {"envnone", "envlist"}) {
      restricted |=
          option.starts_with(restriction) || option.starts_with(std::string("g") + restriction);
    }
    if ((option != "x" && option != "genv" && option != "env") || i + 1 == command.size()) {
      continue;
    }
    std::string& item = command[i + 1];
    item = with_preload_if_assigned(item);
    if (option != "x" && item == "LD_PRELOAD" && i + 2 < command.size()) {
      command[i + 2] = with_preload(command[i + 2]);
    }
    if (option == "genv") {
      std::erase(missing, item.substr(0, item.find('=')));
    }
  }
  for (const std::string& name : restricted ? missing : Words()) {
    command.insert(command.begin() + 1, {"-genv", name, variable(name.c_str())});
  }
}

}  // namespace

void choose_open_mpi_components() {
  set_default("OMPI_MCA_pml", "ucx");
  // Open MPI turns UCX off, even when asked for it, unless it sees a Mellanox card.
  set_default("OMPI_MCA_opal_common_ucx_tls", "any");
  set_default("OMPI_MCA_opal_common_ucx_devices", "any");
  // The other one-sided components, and HCOLL, reach the network without UCP.
  set_default("OMPI_MCA_osc", "ucx,sm");
  set_default("OMPI_MCA_coll_hcoll_enable", "0");
}

void forward_to_ranks(Words& command) {
  forward_with_open_mpi_5();
  forward_with_open_mpi_4();
  for (const std::string& name : variables_like({"SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV"})) {
    set_variable(name.c_str(), widen_export(variable(name.c_str())));
  }

  // The stem, since there are mpirun.openmpi and mpiexec.hydra.
  const std::string program = std::filesystem::path(command.front()).stem();
  if (program == "srun") {
    amend_srun(command);
  } else if (std::ranges::count(
                 Words{"mpirun", "mpiexec", "oshrun", "shmemrun", "prterun", "orterun"}, program) !=
             0) {
    amend_mpirun(command);
  }
}

void receive_as_rank(Words& command) {
  for (const std::string& name : variables_like({kCarried + "?*"})) {
    set_default(name.substr(kCarried.size()).c_str(), variable(name.c_str()));
  }
  set_variable("LD_PRELOAD", with_preload(variable("LD_PRELOAD")));
  // Open MPI also looks in the working directory, which exec does not.
  if (const auto program = find_program(command.front());
      program && program->parent_path() == ".") {
    command.front() = *program;
  }
}

}  // namespace ucxft::cli
