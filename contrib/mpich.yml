# MPICH and Open MPI install the same file names, so MPICH has an environment of its own.
name: ucxft-mpich
channels:
  - conda-forge
  - nodefaults
dependencies:
  - ucx=1.22
  - mpich=5
