# `cmake --install`: the library, its headers, the command, and the files for find_package.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/recordmill)

# The link path alone leaves out an Arrow that lies inside the checkout.
set_target_properties(recordmill_command PROPERTIES
  INSTALL_RPATH ${arrow_libraries} INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS recordmill_command)
install(TARGETS recordmill recordmill_internals EXPORT recordmill
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/recordmill TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

install(EXPORT recordmill NAMESPACE recordmill:: FILE recordmillTargets.cmake
  DESTINATION ${package_folder})
write_basic_package_version_file(recordmillConfigVersion.cmake COMPATIBILITY SameMinorVersion)
configure_file(cmake/recordmillConfig.cmake.in recordmillConfig.cmake @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/recordmillConfig.cmake
  ${PROJECT_BINARY_DIR}/recordmillConfigVersion.cmake DESTINATION ${package_folder})
