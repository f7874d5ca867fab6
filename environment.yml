# The toolchain and libraries that `make` installs into .env/.
name: ds2p
channels:
  - conda-forge
  - nodefaults
dependencies:
  # The OpenBLAS build of LibTorch multiplies faster than the MKL one on AMD processors, and 2.13 is its latest.
  # It holds fmt back, as matio does HDF5 and HighFive.
  - libtorch=2.13.0=cpu_generic*
  - libblas=3.11.*=*openblas
  - libopenblas=0.3.34=*openmp*
  - fmt=12.1.0
  - nlohmann_json=3.12.0
  - libhwy=1.4.0
  # The report.
  - inja=3.5.0
  - plotly=7.1.0
  - libpng=1.6.59
  # The command line: arguments, progress bars and files.
  - cli11=2.7.2
  - indicators=2.3
  - libvips=8.18.2
  - glib=2.90.0
  - libzip=1.12.1
  - libtiff=4.7.2
  - libmatio=1.5.30
  - hdf5=1.14.6
  - highfive=3.2.0
  - libarrow=25.0.0
  - libparquet=25.0.0
  - fast_float=8.1.0
  - openmpi=5.0.11
  # Building, testing and linting.
  - gxx=16.2.0
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - gtest=1.18.0
  - clang=22.1.*
  - clang-tools=22.1.*
  - python=3.11.*
  - ruff=0.16.9
  - mypy=2.3.0
