# A project of its own, as yours would be. It uses an installed ds2p, or with -DDS2P_GIT_URL=… fetches and builds one.
cmake_minimum_required(VERSION 4.4)
project(ds2p_examples LANGUAGES CXX)

if(DS2P_GIT_URL)
  set(DS2P_GIT_TAG main CACHE STRING "The branch, tag or commit to fetch")
  include(FetchContent)
  FetchContent_Declare(ds2p GIT_REPOSITORY ${DS2P_GIT_URL} GIT_TAG ${DS2P_GIT_TAG})
  FetchContent_MakeAvailable(ds2p)
elseif(NOT TARGET ds2p::ds2p)
  find_package(ds2p 0.1 REQUIRED)
endif()

foreach(example IN ITEMS activations altmin classifier encode patches)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE ds2p::ds2p)
endforeach()

# `ctest` runs those that need no data, and checks the figures that they print.
enable_testing()
add_test(NAME altmin COMMAND altmin model.safetensors)
add_test(NAME encode COMMAND encode model.safetensors)
add_test(NAME classifier COMMAND classifier)
set(tiny "[0-9.]+e-(0[5-9]|1[0-9])")
set_tests_properties(altmin PROPERTIES FIXTURES_SETUP model PASS_REGULAR_EXPRESSION "worst atom's error: ${tiny}")
set_tests_properties(encode PROPERTIES FIXTURES_REQUIRED model PASS_REGULAR_EXPRESSION "median error: ${tiny}")
set_tests_properties(classifier PROPERTIES PASS_REGULAR_EXPRESSION "held-out accuracy: (9[0-9]|100)%")
