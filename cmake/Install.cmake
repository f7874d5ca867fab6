# What `cmake --install` lays out: the library for find_package(ds2p), and the program with the files that it ships.
include(CMakePackageConfigHelpers)

install(TARGETS ds2p EXPORT ds2p LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(FILES ds2p.h DESTINATION include/ds2p)
# The public headers are those at the top of the library's folders.
foreach(folder IN ITEMS core data kernels algorithms analysis models training imaging report)
  file(GLOB headers CONFIGURE_DEPENDS ${folder}/*.h)
  install(FILES ${headers} DESTINATION include/ds2p/${folder})
endforeach()

install(EXPORT ds2p NAMESPACE ds2p:: FILE ds2pTargets.cmake DESTINATION lib/cmake/ds2p)
configure_file(cmake/ds2pConfig.cmake.in cmake/ds2pConfig.cmake @ONLY)
write_basic_package_version_file(cmake/ds2pConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/cmake/ds2pConfig.cmake ${PROJECT_BINARY_DIR}/cmake/ds2pConfigVersion.cmake
  DESTINATION lib/cmake/ds2p)

# Installed files find the libraries that they were built against, with nothing set in the environment.
set_target_properties(ds2p PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

if(DS2P_BUILD_PROGRAM)
  set_target_properties(ds2p_program PROPERTIES INSTALL_RPATH $ORIGIN/../lib INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ds2p_program RUNTIME DESTINATION bin)
  # They keep the checkout's layout, so the configs' relative paths hold. The build folder has the same layout.
  install(DIRECTORY configs docs DESTINATION share/ds2p)
  install(DIRECTORY assets/photographs DESTINATION share/ds2p/assets)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/ds2p)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs ${PROJECT_BINARY_DIR}/share/ds2p/configs SYMBOLIC)
endif()
