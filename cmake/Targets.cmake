# Gives a target the project's language level, warnings and <ds2p/…> include path.
function(ds2p_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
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

# Adds the current folder's sources to a target, and publishes its headers.
function(ds2p_add_folder target)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  file(GLOB headers CONFIGURE_DEPENDS *.h)
  target_sources(${target} PRIVATE ${sources} ${headers})
  foreach(header IN LISTS headers)
    ds2p_forward(${header})
  endforeach()
endfunction()
