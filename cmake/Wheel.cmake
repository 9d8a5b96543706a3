# What a wheel holds besides the Python files.

set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN/../pyarrow")
install(TARGETS _core LIBRARY DESTINATION recordmill COMPONENT python)

# The licences of what is compiled into the extension, or copied beside it by auditwheel.
function(install_licence name file)
  file(REAL_PATH ${file} file)
  install(FILES ${file} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/bundled RENAME ${name}.txt
    COMPONENT python OPTIONAL)
endfunction()

install_licence(cli11 /usr/share/doc/libcli11-dev/copyright)
install_licence(fmt /usr/share/doc/libfmt-dev/copyright)
install_licence(highwayhash /usr/share/doc/libhighwayhash-dev/copyright)
install_licence(isa-l /usr/share/doc/libisal-dev/copyright)
install_licence(libjpeg-turbo /usr/share/doc/libjpeg62-turbo-dev/copyright)
install_licence(libpng /usr/share/doc/libpng-dev/copyright)
install_licence(libwebp /usr/share/doc/libwebp-dev/copyright)
install_licence(giflib /usr/share/doc/libgif-dev/copyright)
install_licence(stb /usr/share/doc/libstb-dev/copyright)
install_licence(libyaml /usr/share/doc/libyaml-dev/copyright)
install_licence(openssl /usr/share/doc/libssl-dev/copyright)
install_licence(simdjson /usr/share/doc/libsimdjson-dev/copyright)
install_licence(zstd /usr/share/doc/libzstd-dev/copyright)
install_licence(nlohmann-json /usr/share/doc/nlohmann-json3-dev/copyright)
install_licence(xxhash /usr/share/doc/libxxhash-dev/copyright)
file(GLOB nanobind_licence ${NB_DIR}/../nanobind-*.dist-info/licenses/LICENSE)
install_licence(nanobind "${nanobind_licence}")
# nanobind's hash map comes with its licence only at the top of each header.
file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header)
string(FIND "${header}" "*/" end)
string(SUBSTRING "${header}" 0 ${end} notice)
file(WRITE ${PROJECT_BINARY_DIR}/robin-map.txt "${notice}*/\n")
install_licence(robin-map ${PROJECT_BINARY_DIR}/robin-map.txt)
