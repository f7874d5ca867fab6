# The oldest LibTorch that ds2p supports, with what the library and its tests need. `make check-full` builds against it.
name: ds2p-oldest
channels:
  - conda-forge
  - nodefaults
dependencies:
  - libtorch=2.10.0=cpu*
  - fmt=12.1.0
  - nlohmann_json=3.12.0
  - libhwy=1.4.0
  - gtest=1.17.0
  - gmock=1.17.0
  - cxx-compiler=2.0.0
