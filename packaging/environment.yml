# The tools that `make package` installs into .tools/packaging/.
name: ds2p-packaging
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rattler-build=0.63.0
