# The extension module recordmill._core.

execute_process(
  COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS python/src/*.cc)
# nanobind uses the stable ABI only when the build asks for it, as scripts/wheels.sh does.
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS NOSTRIP ${binding_sources})
target_link_libraries(_core PRIVATE recordmill)
target_include_directories(_core SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})

# Only the entry point is exported, so that our symbols cannot clash with another package's.
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: PyInit__core; local: *; };\n")
target_link_options(_core PRIVATE LINKER:--version-script=${PROJECT_BINARY_DIR}/exports.map)

if(SKBUILD)
  set(extension_folder ${PROJECT_BINARY_DIR})
else()
  set(extension_folder ${PROJECT_SOURCE_DIR}/python/recordmill)
endif()
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${extension_folder})

include(cmake/PrivateArrow.cmake)
use_private_arrow(_core ${extension_folder})

if(SKBUILD)
  include(cmake/Wheel.cmake)
endif()
