find_package(inja 3.5 REQUIRED)
target_link_libraries(ds2p_app PRIVATE pantor::inja)
ds2p_add_folder(ds2p_app)

# plotly.js comes from the plotly package. The program carries it and the page's own files, so it runs from anywhere.
set(plotly_folders)
foreach(prefix IN LISTS CMAKE_PREFIX_PATH ITEMS $ENV{CONDA_PREFIX} $ENV{VIRTUAL_ENV})
  file(GLOB found ${prefix}/lib/python3*/site-packages/plotly/package_data)
  list(APPEND plotly_folders ${found})
endforeach()
find_file(DS2P_PLOTLY_JS plotly.min.js HINTS ${plotly_folders} REQUIRED DOC "plotly.min.js, from the plotly package")

set(measured ${PROJECT_SOURCE_DIR}/data/sample_complexity.json)
set(assets ${CMAKE_CURRENT_SOURCE_DIR}/page.html ${CMAKE_CURRENT_SOURCE_DIR}/charts.js ${DS2P_PLOTLY_JS} ${measured})
set_source_files_properties(assets.cpp TARGET_DIRECTORY ds2p_app PROPERTIES
  OBJECT_DEPENDS "${assets}"
  SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS
    "DS2P_REPORT_FOLDER=\"${CMAKE_CURRENT_SOURCE_DIR}\";DS2P_PLOTLY_JS=\"${DS2P_PLOTLY_JS}\";DS2P_MEASURED=\"${measured}\"")
