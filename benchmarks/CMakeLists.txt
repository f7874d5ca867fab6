# Only `make bench` builds it.
add_executable(ds2p_benchmark EXCLUDE_FROM_ALL library.cpp)
ds2p_configure(ds2p_benchmark)
target_link_libraries(ds2p_benchmark PRIVATE ds2p)
