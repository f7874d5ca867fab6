# PyTorch's own wheel, at the oldest version that ds2p supports, with what the library and its tests need.
# It is built on MKL and CUDA, unlike the LibTorch in environment.yml. `make check-wheel` builds against it.
name: ds2p-wheel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - fmt=12.1.0
  - nlohmann_json=3.12.0
  - libhwy=1.4.0
  - gtest=1.18.0
  - gxx=16.2.0
  - python=3.11.*
  - pip
  - pip:
      - torch==2.10.0
