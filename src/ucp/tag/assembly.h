#pragma once

#include <cstddef>

namespace ucxft {

struct Request;

namespace tag {

struct Unexpected;

// The eager message whose pieces are arriving from a peer. They go to a receive or, until one
// matches, into an unexpected message.
struct Assembly {
  size_t missing = 0;
  Request* receive = nullptr;
  Unexpected* unexpected = nullptr;
};

}  // namespace tag
}  // namespace ucxft
