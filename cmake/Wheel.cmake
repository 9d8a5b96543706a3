# What a wheel holds besides the Python files.

target_link_options(_core PRIVATE -s)
install(TARGETS _core LIBRARY DESTINATION recordmill COMPONENT python)
install(PROGRAMS ${PRIVATE_ARROW_LIBRARIES} DESTINATION recordmill COMPONENT python)

# The rest are the licences of what is compiled into the extension, or copied beside it.

# Installs the files that match `pattern`, under licenses/bundled/NAME in the wheel's metadata.
function(install_licence name pattern)
  file(GLOB_RECURSE files ${pattern})
  # A build for one's own machine goes on, since only Debian keeps licences where we look.
  if(NOT files AND MANYLINUX_TOOLCHAIN)
    message(FATAL_ERROR "The licence of ${name} is missing: no file matches ${pattern}")
  endif()
  foreach(file ${files})
    file(REAL_PATH ${file} file)
    install(FILES ${file} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/bundled/${name}
      COMPONENT python)
  endforeach()
endfunction()

# For a library that manylinux wheels take from conda-forge, and other builds from Debian.
function(install_library_licence name conda_package debian_package)
  if(MANYLINUX_TOOLCHAIN)
    install_licence(${name} ${MANYLINUX_TOOLCHAIN}/licenses/${conda_package}/*)
  else()
    install_licence(${name} /usr/share/doc/${debian_package}/copyright)
  endif()
endfunction()

install_library_licence(cli11 cli11 libcli11-dev)
install_library_licence(fmt fmt libfmt-dev)
install_library_licence(giflib giflib libgif-dev)
install_library_licence(isa-l isa-l libisal-dev)
install_library_licence(libjpeg-turbo libjpeg-turbo libjpeg62-turbo-dev)
install_library_licence(libpng libpng libpng-dev)
install_library_licence(libwebp libwebp-base libwebp-dev)
install_library_licence(libyaml yaml libyaml-dev)
install_library_licence(nlohmann-json nlohmann_json nlohmann-json3-dev)
install_library_licence(openssl openssl libssl-dev)
install_library_licence(simdjson simdjson libsimdjson-dev)
install_library_licence(xxhash xxhash libxxhash-dev)
install_library_licence(zstd zstd libzstd-dev)
install_licence(highwayhash /usr/share/doc/libhighwayhash-dev/copyright)
# Debian's file for HighwayHash only points to this text.
install_licence(highwayhash /usr/share/common-licenses/Apache-2.0)
install_licence(stb /usr/share/doc/libstb-dev/copyright)
if(MANYLINUX_TOOLCHAIN)
  install_licence(libstdc++ ${MANYLINUX_TOOLCHAIN}/share/licenses/gcc/*)
  install_licence(libstdc++ /usr/share/common-licenses/GPL-3)
  # conda-forge's file for libjpeg-turbo only points to the IJG licence, and Debian's quotes it.
  install_licence(libjpeg-turbo /usr/share/doc/libjpeg62-turbo-dev/copyright)
endif()

# Arrow's LICENSE.txt and NOTICE.txt cover much of the third-party code inside its libraries.
install_licence(arrow ${PYARROW_DIR}-*.dist-info/licenses/*)
# They leave out these, whose licences scripts/wheels.sh gets from conda-forge.
if(MANYLINUX_TOOLCHAIN)
  foreach(package aws-c-auth aws-c-cal aws-c-common aws-c-compression aws-c-event-stream aws-c-http
      aws-c-io aws-c-mqtt aws-c-s3 aws-c-sdkutils aws-checksums aws-crt-cpp aws-sdk-cpp
      azure-core-cpp bzip2 libabseil libcrc32c libcurl libgoogle-cloud libopentelemetry-cpp
      libprotobuf libxml2 mimalloc s2n)
    install_licence(arrow/${package} ${MANYLINUX_TOOLCHAIN}/../arrow-parts/licenses/${package}/*)
  endforeach()
endif()

install_licence(nanobind ${NB_DIR}/../nanobind-*.dist-info/licenses/LICENSE)
# nanobind's hash map comes with its licence only at the top of each header.
file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header)
string(FIND "${header}" "*/" end)
string(SUBSTRING "${header}" 0 ${end} notice)
file(WRITE ${PROJECT_BINARY_DIR}/robin-map/LICENSE "${notice}*/\n")
install_licence(robin-map ${PROJECT_BINARY_DIR}/robin-map/LICENSE)
