#pragma once

// Tells a job, once and at its start, how it is protected, and enforces the paths that it requires.
// docs/launchers.md has the lines.

namespace ucxft {

class Worker;
struct Address;

namespace protection {

// For each new peer, the worker itself included. Throws Error if it has too few paths.
void meet(const Worker& worker, const Address& peer);

}  // namespace protection
}  // namespace ucxft
