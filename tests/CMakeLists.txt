find_package(GTest REQUIRED)

# One program holds every test, because a program linked to LibTorch takes a third of a second to start.
add_executable(ds2p_tests)
ds2p_configure(ds2p_tests)
target_include_directories(ds2p_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(ds2p_tests PRIVATE ds2p ds2p_simd GTest::gmock GTest::gmock_main)
target_precompile_headers(ds2p_tests PRIVATE <ATen/ATen.h> <fmt/format.h> <gmock/gmock.h>)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cpp)
target_sources(ds2p_tests PRIVATE ${test_sources})
add_test(NAME ds2p_tests COMMAND ds2p_tests --gtest_brief=1)
