#pragma once

// What the preload, which sees MPI_Init, and the library, which sees the peers, ask of each other.

namespace ucxft::protection {

enum class Startup {
  kUnwatched,  // the library reports at its first peer on another host
  kUnderWay,   // it takes note of its peers, and reports when asked
  kReported,
};

enum class Report { kGiven, kNoPeers, kTooFewPeers };

}  // namespace ucxft::protection

extern "C" {

// The preload's; null without it.
[[gnu::weak]] ucxft::protection::Startup ucxft_private_startup();

// The library's. It ends the process if that has fewer paths than are required.
ucxft::protection::Report ucxft_private_report();
}
