# One test program for every *_test.cc; a program each for *_benchmark.cc and the C++ examples.

find_package(GTest QUIET)
require(GTest_FOUND "libgtest-dev libgmock-dev")
find_package(benchmark QUIET)
require(benchmark_FOUND libbenchmark-dev)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS src/*_test.cc src/testing/*.cc)
add_executable(recordmill_tests ${test_sources})
target_link_libraries(recordmill_tests PRIVATE recordmill recordmill_internals GTest::gmock_main)
target_compile_definitions(recordmill_tests PRIVATE RECORDMILL_SHARED_DATA="../shared/data")
# Tests spend their time in the library; optimising them would only slow the build.
target_compile_options(recordmill_tests PRIVATE -O0)

file(GLOB_RECURSE benchmark_sources CONFIGURE_DEPENDS src/*_benchmark.cc)
foreach(source ${benchmark_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE recordmill recordmill_internals benchmark::benchmark_main)
endforeach()

file(GLOB example_sources CONFIGURE_DEPENDS examples/*.cc)
foreach(source ${example_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE recordmill)
endforeach()

# The command once more, with the format that docs/adding-a-format.md builds. It gets a copy of the
# registry with that format's entry, which the linker takes in place of the library's.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/formats/registry.cc)
file(READ src/formats/registry.cc registry)
string(REPLACE "&TfEventsFormat()," "&GaugesFormat(), &TfEventsFormat()," registry "${registry}")
file(CONFIGURE OUTPUT gauges_registry.cc @ONLY
  CONTENT "#include \"formats/gauges/format.h\"\n@registry@")
add_executable(example_gauges
  src/cli/main.cc examples/formats/gauges/format.cc ${PROJECT_BINARY_DIR}/gauges_registry.cc)
target_include_directories(example_gauges PRIVATE examples)
target_link_libraries(example_gauges PRIVATE recordmill recordmill_internals)
