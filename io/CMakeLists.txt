# Found by name: the pkg-config and CMake files of these two ask for development packages that linking does not need.
foreach(library IN ITEMS vips-cpp vips gobject-2.0 glib-2.0 zip)
  find_library(DS2P_${library}_LIBRARY ${library} REQUIRED)
  target_link_libraries(ds2p_app PRIVATE ${DS2P_${library}_LIBRARY})
endforeach()
cmake_path(GET DS2P_glib-2.0_LIBRARY PARENT_PATH glib_folder)
find_path(DS2P_VIPS_INCLUDE vips/vips8 REQUIRED)
find_path(DS2P_ZIP_INCLUDE zip.h REQUIRED)
find_path(DS2P_GLIB_INCLUDE glib.h PATH_SUFFIXES glib-2.0 REQUIRED)
find_path(DS2P_BOOST_INCLUDE boost/tokenizer.hpp REQUIRED)
target_include_directories(ds2p_app SYSTEM PRIVATE
  ${DS2P_BOOST_INCLUDE} ${DS2P_VIPS_INCLUDE} ${DS2P_ZIP_INCLUDE} ${DS2P_GLIB_INCLUDE} ${glib_folder}/glib-2.0/include)

ds2p_add_folder(ds2p_app)
