cmake_minimum_required(VERSION 4.4)
project(ds2p VERSION 0.1.0 LANGUAGES CXX)

option(DS2P_BUILD_PROGRAM "Build the ds2p program, which needs image, archive and report libraries" ${PROJECT_IS_TOP_LEVEL})
include(CMakeDependentOption)
cmake_dependent_option(DS2P_WITH_MPI "Let the program run under mpirun" ON DS2P_BUILD_PROGRAM OFF)
cmake_dependent_option(DS2P_WITH_REPORT "Build render_report, which needs inja, libpng and plotly" OFF
  "NOT DS2P_BUILD_PROGRAM" ON)
option(DS2P_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(DS2P_BUILD_EXAMPLES "Build the examples here, not as a project of their own" OFF)

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "ds2p needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}.")
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# Where the program finds the modules that it loads.
set(CMAKE_BUILD_RPATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

find_package(Torch 2.10 REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(hwy 1.3 REQUIRED)

include(cmake/Targets.cmake)

# PyTorch's own builds, its wheels among them, bring copies of two libraries.
set(ahead_of_torch)
set(fmt_target fmt::fmt)
cmake_path(IS_PREFIX TORCH_INSTALL_PREFIX "${fmt_DIR}" NORMALIZE fmt_is_beside_torch)
if(EXISTS ${TORCH_INSTALL_PREFIX}/include/fmt AND NOT fmt_is_beside_torch)
  # Their fmt headers can hide those of the fmt that we would link.
  set(fmt_target fmt::fmt-header-only)
  # They export part of std::filesystem, and in 2.10 their remove_all crashes, so the real one must be found first.
  set(ahead_of_torch $<$<PLATFORM_ID:Linux>:stdc++>)
endif()

# All of the library's code. The program and the tests link this, since they also use ds2p::internal.
set(public_libraries ${ahead_of_torch} torch ${fmt_target} nlohmann_json::nlohmann_json)
add_library(ds2p_internal STATIC)
ds2p_configure(ds2p_internal)
target_link_libraries(ds2p_internal PUBLIC ${public_libraries} PRIVATE OpenMP::OpenMP_CXX)
target_precompile_headers(ds2p_internal PRIVATE <ATen/ATen.h> <fmt/format.h>)
ds2p_forward(${PROJECT_SOURCE_DIR}/ds2p.h)
add_subdirectory(core)
add_subdirectory(data)
add_subdirectory(kernels)
add_subdirectory(algorithms)
add_subdirectory(analysis)
add_subdirectory(models)
add_subdirectory(training)
add_subdirectory(imaging)
if(DS2P_WITH_REPORT)
  add_subdirectory(report)
else()
  ds2p_forward(${PROJECT_SOURCE_DIR}/report/report.h)
endif()

# The library that apps link. It takes the whole archive, since nothing refers to the registrations of the ops.
add_library(ds2p SHARED ds2p.h)
add_library(ds2p::ds2p ALIAS ds2p)
ds2p_configure(ds2p)
set(exports ${PROJECT_SOURCE_DIR}/cmake/exports.map)
set_target_properties(ds2p PROPERTIES LINKER_LANGUAGE CXX LINK_DEPENDS ${exports})
target_link_libraries(ds2p PUBLIC ${public_libraries} PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,ds2p_internal>)
target_link_options(ds2p PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--version-script=${exports}>)

if(DS2P_BUILD_PROGRAM)
  # Files and experiments: what the program adds to the library.
  add_library(ds2p_app STATIC)
  ds2p_configure(ds2p_app)
  target_link_libraries(ds2p_app PUBLIC ds2p_internal)
  target_precompile_headers(ds2p_app PRIVATE <ATen/ATen.h> <fmt/format.h> <nlohmann/json.hpp>)
  add_subdirectory(io)
  add_subdirectory(experiments)
  add_subdirectory(cli)
endif()

include(cmake/Install.cmake)

if(DS2P_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()

if(DS2P_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
