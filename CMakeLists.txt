cmake_minimum_required(VERSION 3.25)
project(recordmill VERSION 0.1.0 LANGUAGES CXX)

option(RECORDMILL_PYTHON "Build the Python extension, against the pyarrow wheel's Arrow" OFF)
option(RECORDMILL_TESTS "Build the tests, benchmarks and examples" OFF)
set(RECORDMILL_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition)

include(cmake/Dependencies.cmake)
if(RECORDMILL_SANITIZE)
  include(cmake/Sanitize.cmake)
endif()

# A file's name says what it is part of, so a new file needs no line here.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.cc)
list(FILTER library_sources EXCLUDE REGEX "(_test|_benchmark|_fuzz|/src/cli/main|/src/testing/[^/]*)\\.cc$")

add_library(recordmill STATIC ${library_sources})
add_library(recordmill::recordmill ALIAS recordmill)
target_include_directories(recordmill PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(recordmill PUBLIC cxx_std_20)
target_link_libraries(recordmill PUBLIC Arrow::arrow_shared PRIVATE recordmill_internals)
# conda-forge's Arrow needs the newer C++ runtime that lies beside it, not the compiler's.
cmake_path(SET arrow_libraries NORMALIZE "${Arrow_DIR}/../..")
if(Arrow_DIR AND EXISTS ${arrow_libraries}/libstdc++.so)
  # As a link directory, CMake would refuse one inside the checkout.
  target_link_options(recordmill INTERFACE -L${arrow_libraries})
endif()

set_source_files_properties(src/cli/parser.cc PROPERTIES
  COMPILE_DEFINITIONS RECORDMILL_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O0)

# stb_image does not clear its palette, so an index past the end would give bytes of the stack.
set_source_files_properties(src/images/bmp.cc PROPERTIES
  COMPILE_OPTIONS "-ftrivial-auto-var-init=zero;-Wno-unused-function")
set_source_files_properties(src/formats/arrayrecord/hash.cc PROPERTIES
  COMPILE_OPTIONS -fno-strict-aliasing SKIP_PRECOMPILE_HEADERS ON)

include(cmake/ReportPage.cmake)
add_report_page(recordmill)

add_executable(recordmill_command src/cli/main.cc)
set_target_properties(recordmill_command PROPERTIES OUTPUT_NAME recordmill)
target_link_libraries(recordmill_command PRIVATE recordmill)

if(RECORDMILL_PYTHON)
  include(cmake/Python.cmake)
else()
  include(cmake/Install.cmake)
endif()
if(RECORDMILL_TESTS)
  include(cmake/Tests.cmake)
endif()
