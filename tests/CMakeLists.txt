find_package(GTest REQUIRED)

# One program holds every test, because a program linked to LibTorch takes a third of a second to start.
add_executable(ds2p_tests)
ds2p_configure(ds2p_tests)
target_include_directories(ds2p_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(ds2p_tests PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,ds2p_internal> ds2p_simd GTest::gmock GTest::gmock_main)
target_precompile_headers(ds2p_tests PRIVATE <ATen/ATen.h> <fmt/format.h> <gmock/gmock.h> <nlohmann/json.hpp>)
target_compile_definitions(ds2p_tests PRIVATE DS2P_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
add_dependencies(ds2p_tests ds2p)
target_compile_definitions(ds2p_tests PRIVATE DS2P_LIBRARY="${PROJECT_BINARY_DIR}/lib/libds2p.so" DS2P_NM="${CMAKE_NM}")
# The tests spend their time in the library, so optimising them would only slow the build.
target_compile_options(ds2p_tests PRIVATE -O0)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER test_sources EXCLUDE REGEX "/tests/device/")
if(DS2P_BUILD_PROGRAM)
  target_link_libraries(ds2p_tests PRIVATE ds2p_app ds2p_formats ds2p_arrow_formats)
  add_dependencies(ds2p_tests ds2p_program)
  target_compile_definitions(ds2p_tests PRIVATE DS2P_PROGRAM="${PROJECT_BINARY_DIR}/bin/ds2p")
else()
  list(FILTER test_sources EXCLUDE REGEX "/tests/(io|imaging|cli|report|experiments)/")
endif()
if(DS2P_WITH_MPI)
  set_source_files_properties(cli/mpi_test.cpp PROPERTIES COMPILE_DEFINITIONS DS2P_MPIRUN="${MPIEXEC_EXECUTABLE}")
else()
  list(FILTER test_sources EXCLUDE REGEX "/mpi_test.cpp$")
endif()
if(DS2P_SKIPPED_TESTS)
  list(FILTER test_sources EXCLUDE REGEX "/tests/(${DS2P_SKIPPED_TESTS})")
endif()
target_sources(ds2p_tests PRIVATE ${test_sources})

# Two shards, which CTest runs side by side.
foreach(shard RANGE 1)
  add_test(NAME ds2p_tests_${shard} COMMAND ds2p_tests --gtest_brief=1)
  set_tests_properties(ds2p_tests_${shard} PROPERTIES
    ENVIRONMENT "GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard};OMP_WAIT_POLICY=passive")
endforeach()

# A mock device changes how LibTorch runs in the whole process, so these tests have a program of their own.
add_executable(ds2p_device_tests device/mock_device.cpp device/off_cpu_test.cpp)
ds2p_configure(ds2p_device_tests)
target_include_directories(ds2p_device_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(ds2p_device_tests PRIVATE ds2p_internal GTest::gmock GTest::gmock_main)
target_compile_options(ds2p_device_tests PRIVATE -O0)
add_test(NAME ds2p_device_tests COMMAND ds2p_device_tests --gtest_brief=1)
