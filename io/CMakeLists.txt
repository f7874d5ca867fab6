# The libraries of the file formats. They are found by name, since their pkg-config and CMake files ask for development
# packages that linking does not need.
add_library(ds2p_formats INTERFACE)
add_library(ds2p_arrow_formats INTERFACE)
function(ds2p_link_by_name target libraries headers)
  foreach(library IN LISTS libraries)
    find_library(DS2P_${library}_LIBRARY ${library} REQUIRED)
    target_link_libraries(${target} INTERFACE ${DS2P_${library}_LIBRARY})
  endforeach()
  foreach(header IN LISTS headers)
    string(MAKE_C_IDENTIFIER DS2P_${header}_INCLUDE folder)
    find_path(${folder} ${header} PATH_SUFFIXES glib-2.0 ../lib/glib-2.0/include REQUIRED)
    target_include_directories(${target} SYSTEM INTERFACE ${${folder}})
  endforeach()
endfunction()
ds2p_link_by_name(ds2p_formats "vips-cpp;vips;gobject-2.0;glib-2.0;tiff;zip;matio;hdf5"
  "vips/vips8;glib.h;glibconfig.h;tiffio.h;zip.h;matio.h;hdf5.h;highfive/highfive.hpp;fast_float/fast_float.h")
ds2p_link_by_name(ds2p_arrow_formats "arrow;parquet" "arrow/api.h")

ds2p_add_folder(ds2p_app . arrays images results rows tables torch)
target_link_libraries(ds2p_app PRIVATE ds2p_formats)

ds2p_add_module(ds2p_arrow tables/arrow/module.cpp)
target_link_libraries(ds2p_arrow PRIVATE ${fmt_target} ds2p_arrow_formats)
