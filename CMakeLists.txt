cmake_minimum_required(VERSION 3.24)
project(ds2p VERSION 0.1.0 LANGUAGES CXX)

option(DS2P_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_package(Torch 2.10 REQUIRED)
find_package(OpenMP REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(hwy REQUIRED)

include(cmake/Targets.cmake)

# The embeddable library. It is shared because static linking can drop the registrations of its ops.
add_library(ds2p SHARED)
add_library(ds2p::ds2p ALIAS ds2p)
ds2p_configure(ds2p)
target_link_libraries(ds2p PUBLIC torch fmt::fmt nlohmann_json::nlohmann_json PRIVATE OpenMP::OpenMP_CXX)
target_precompile_headers(ds2p PRIVATE <ATen/ATen.h> <fmt/format.h>)
add_subdirectory(core)
add_subdirectory(data)
add_subdirectory(kernels)
add_subdirectory(algorithms)
add_subdirectory(models)

if(DS2P_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
