# Highway compiles each kernel once per instruction set. These are the sets worth their build time.
add_library(ds2p_simd INTERFACE)
target_link_libraries(ds2p_simd INTERFACE hwy::hwy)
set(DS2P_SIMD_TARGETS "HWY_SSE2|HWY_AVX2|HWY_AVX3|HWY_NEON_WITHOUT_AES" CACHE STRING "Highway's names of the instruction sets to compile for")
target_compile_definitions(ds2p_simd INTERFACE "HWY_DISABLED_TARGETS=~(HWY_SCALAR|HWY_EMU128|${DS2P_SIMD_TARGETS})")

# The kernels see none of LibTorch, which keeps them quick to compile.
add_library(ds2p_cpu_kernels OBJECT)
ds2p_configure(ds2p_cpu_kernels)
ds2p_add_folder(ds2p_cpu_kernels . coders simd unroll updates)
target_link_libraries(ds2p_cpu_kernels PRIVATE ds2p_simd)
target_compile_options(ds2p_cpu_kernels PRIVATE -fno-math-errno)
# A host project that sets no build type would leave them unoptimised.
target_compile_options(ds2p_cpu_kernels PRIVATE $<$<CONFIG:>:-O3>)
target_link_libraries(ds2p_internal PRIVATE ds2p_cpu_kernels ds2p_simd)

# A kernel's source includes itself, by its <ds2p/…> name, for each instruction set.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS kernel_sources)
  ds2p_forward(${source})
endforeach()
