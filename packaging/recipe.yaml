# The conda package. It holds the binaries of `make build`, so what is packaged is what was tested.
# scripts/make-package runs this, and pins each host package to its version in environment.yml.
package:
  name: ds2p
  version: ${{ env.get("DS2P_VERSION") }}

# For the licence and the tests.
source:
  path: ..

build:
  script:
    - ${{ env.get("DS2P_CMAKE") }} --install "${{ env.get("DS2P_BUILD") }}" --prefix "$PREFIX" --strip
  dynamic_linking:
    # Fails if a binary needs a library that no requirement below brings.
    overlinking_behavior: error

requirements:
  build:
    # The glibc of the toolchain in environment.yml.
    - sysroot_${{ target_platform }} 2.34.*
  host:
    - libtorch
    - fmt
    - nlohmann_json
    - libhwy
    - libpng
    - libvips
    - glib
    - libzip
    - libtiff
    - libmatio
    - hdf5
    - libarrow
    - libparquet
    - openmpi
  run:
    # Apps that link the library include it.
    - ${{ pin_compatible("nlohmann_json") }}
    - libtorch * cpu_generic*
    # Results are the same at any thread count only if BLAS follows OpenMP's.
    - libblas * *openblas
    - libopenblas * *openmp*
    - llvm-openmp
    # The runtime of that toolchain.
    - libgcc >=16
    - libstdcxx >=16

tests:
  - script:
      - scripts/check-installed "$PREFIX"
      - ctest --build-and-test examples examples/build --build-generator Ninja --test-command ctest --output-on-failure
    files:
      source:
        - scripts/check-installed
        - examples/
    requirements:
      run:
        - gxx >=16
        - cmake
        - ninja

about:
  summary: Deep sparse dictionary learning on LibTorch
  license: MIT
  license_file: LICENSE
