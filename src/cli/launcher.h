#pragma once

#include <string>
#include <vector>

namespace ucxft::cli {

// Makes Open MPI choose UCX, and nothing that goes round it.
void choose_open_mpi_components();

// Makes every launcher send the preload and the settings to every rank. What can be done in the
// environment is, so that it also reaches a launcher inside a script. Only those options of
// `command` are amended that would undo it.
void forward_to_ranks(std::vector<std::string>& command);

// Open MPI 4 starts each rank through 'ucxft run' with this option, which then calls the function.
inline constexpr const char* kAsRankOption = "--as-rank";
void receive_as_rank(std::vector<std::string>& command);

}  // namespace ucxft::cli
