# Gives a target the project's language level, warnings and <ds2p/…> include path.
function(ds2p_configure target)
  target_compile_features(${target} PUBLIC cxx_std_23)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow)
endfunction()

# Makes <ds2p/folder/file> resolve to a file of the current folder, through a one-line forwarding header.
# Putting the source root on the include path instead would leak bare core/ and models/ to consumers.
function(ds2p_forward file)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${file})
  set(header ${PROJECT_BINARY_DIR}/include/ds2p/${path})
  cmake_path(GET header PARENT_PATH folder)
  # A relative path lets checkouts share a compiler cache.
  file(REAL_PATH ${file} file)
  file(MAKE_DIRECTORY ${folder})
  file(REAL_PATH ${folder} folder)
  file(RELATIVE_PATH target ${folder} ${file})
  file(CONFIGURE OUTPUT ${header} CONTENT "#include \"${target}\"  // NOLINT(bugprone-suspicious-include)\n")
endfunction()

# Adds the sources of the current folder, or of those named after the target, and publishes their headers.
function(ds2p_add_folder target)
  set(folders ${ARGN})
  if(NOT folders)
    set(folders .)
  endif()
  foreach(folder IN LISTS folders)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
    file(GLOB headers CONFIGURE_DEPENDS ${folder}/*.h)
    target_sources(${target} PRIVATE ${sources} ${headers})
    foreach(header IN LISTS headers)
      ds2p_forward(${header})
    endforeach()
  endforeach()
endfunction()

# A part of the program that is loaded only when it is needed.
function(ds2p_add_module target)
  add_library(${target} MODULE ${ARGN})
  ds2p_configure(${target})
  target_link_libraries(${target} PRIVATE torch)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} LIBRARY DESTINATION lib)
  set_property(GLOBAL APPEND PROPERTY DS2P_MODULES ${target})
endfunction()
