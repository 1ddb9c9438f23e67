#pragma once

#include <ucp/api/ucp.h>

#include <atomic>

#include "preload/library.h"
#include "ucxft/ucxft.h"

// Defines the declared function `name` as one jump to the library's. Only a friend can take its
// parameters from a template and yet be a C function, and it is emitted only if it is used.
#define UCXFT_FORWARD(name)                                                      \
  template <typename Signature>                                                  \
  struct Forward_##name;                                                         \
  template <typename Result, typename... Parameters>                             \
  struct Forward_##name<Result(Parameters...)> {                                 \
    using Function = Result (*)(Parameters...);                                  \
    static Result first_call(Parameters... arguments) {                          \
      target = reinterpret_cast<Function>(ucxft::preload::load_function(#name)); \
      return target.load()(arguments...);                                        \
    }                                                                            \
    static constinit inline std::atomic<Function> target{first_call};            \
    friend Result name(Parameters... arguments) {                                \
      return target.load(std::memory_order_acquire)(arguments...);               \
    }                                                                            \
  };                                                                             \
  template struct Forward_##name<decltype(name)>;                                \
  [[gnu::used]] static const auto use_##name = &name;
