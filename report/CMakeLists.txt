find_package(inja 3.5 REQUIRED)
find_package(PNG 1.6.22 REQUIRED)
target_link_libraries(ds2p_internal PRIVATE pantor::inja PNG::PNG)
ds2p_add_folder(ds2p_internal . page sections)

# plotly.js comes from the plotly package. The library carries it and the page's own files, so it runs from anywhere.
set(plotly_folders)
foreach(prefix IN LISTS CMAKE_PREFIX_PATH ITEMS $ENV{CONDA_PREFIX} $ENV{VIRTUAL_ENV})
  file(GLOB found ${prefix}/lib/python3*/site-packages/plotly/package_data)
  list(APPEND plotly_folders ${found})
endforeach()
find_file(DS2P_PLOTLY_JS plotly.min.js HINTS ${plotly_folders} REQUIRED DOC "plotly.min.js, from the plotly package")
set_source_files_properties(page/assets.cpp TARGET_DIRECTORY ds2p_internal PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS "DS2P_PLOTLY_JS=\"${DS2P_PLOTLY_JS}\"")
