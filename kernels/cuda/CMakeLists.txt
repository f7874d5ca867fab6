ds2p_add_folder(ds2p)
if(NOT DS2P_WITH_CUDA)
  return()
endif()

# LibTorch's own CMake files have found nvcc. Without a card to look at, they choose some that CUDA 13 has dropped.
set(CMAKE_CUDA_FLAGS "")
set(DS2P_CUDA_ARCHITECTURES all-major CACHE STRING "The cards to compile for, as CMake's CUDA_ARCHITECTURES names them")
set(CMAKE_CUDA_ARCHITECTURES ${DS2P_CUDA_ARCHITECTURES})
add_library(ds2p_cuda_kernels OBJECT jobs.cu registration.cu)
# nvcc knows no later standard.
target_compile_features(ds2p_cuda_kernels PRIVATE cuda_std_20)
target_include_directories(ds2p_cuda_kernels PRIVATE ${PROJECT_BINARY_DIR}/include)
target_compile_options(ds2p_cuda_kernels PRIVATE --expt-relaxed-constexpr)
target_link_libraries(ds2p_cuda_kernels PRIVATE c10_cuda)
set_target_properties(ds2p ds2p_cuda_kernels PROPERTIES CUDA_RUNTIME_LIBRARY Shared)
target_link_libraries(ds2p PRIVATE ds2p_cuda_kernels)
