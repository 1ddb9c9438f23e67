name: ucxft
channels:
  - conda-forge
  - nodefaults
dependencies:
  - ucx=1.22
  - openmpi=5.0.11
  - rdma-core
  - libhwloc
  - libnl
  - gtest
  - gmock
  - cli11
  - nlohmann_json
  - cmake
  - ninja
  - pkg-config
  - clang-format=22
  - clang-tools=22
  - clang-22 # the builtin headers, which clang-tidy needs
  - shellcheck
