# Finds everything that the library links, and gathers it in the target recordmill_internals.

function(require found debian_package)
  if(NOT ${found})
    message(FATAL_ERROR "A system package is missing. Run: apt-get install ${debian_package}")
  endif()
endfunction()

if(RECORDMILL_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy
    ${SKBUILD_SABI_COMPONENT})
  # Builds for several Pythons can share the library's objects if they are given one PYARROW_DIR.
  if(NOT PYARROW_DIR)
    execute_process(
      COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(pyarrow.__path__[0], end='')"
      OUTPUT_VARIABLE PYARROW_DIR COMMAND_ERROR_IS_FATAL ANY)
  endif()
  # The wheel has only versioned libraries, so they are linked by path.
  foreach(package Arrow Parquet)
    string(TOLOWER ${package} name)
    file(GLOB library "${PYARROW_DIR}/lib${name}.so.25[0-9][0-9]")
    if(NOT library)
      message(FATAL_ERROR "Building needs pyarrow 25 from PyPI, which ${PYARROW_DIR} is not. "
        "pip fetches it for the build alone, unless --no-build-isolation is given.")
    endif()
    add_library(${package}::${name}_shared SHARED IMPORTED)
    set_target_properties(${package}::${name}_shared PROPERTIES
      IMPORTED_LOCATION ${library} INTERFACE_INCLUDE_DIRECTORIES ${PYARROW_DIR}/include)
  endforeach()
else()
  find_package(Arrow 25 REQUIRED)
  find_package(Parquet REQUIRED)
endif()

find_package(Threads REQUIRED)
find_library(ISAL_LIBRARY isal)
require(ISAL_LIBRARY libisal-dev)
find_package(ZLIB QUIET)
require(ZLIB_FOUND zlib1g-dev)
find_library(ZSTD_LIBRARY zstd)
require(ZSTD_LIBRARY libzstd-dev)
# Its ABI changes with each release, so take the system's library, whose headers the compiler finds,
# and not one that lies beside Arrow.
find_library(SIMDJSON_LIBRARY simdjson NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
require(SIMDJSON_LIBRARY libsimdjson-dev)
find_library(YAML_LIBRARY yaml)
require(YAML_LIBRARY libyaml-dev)
find_package(fmt QUIET)
require(fmt_FOUND libfmt-dev)
find_package(CLI11 QUIET)
require(CLI11_FOUND libcli11-dev)
find_package(nlohmann_json QUIET)
require(nlohmann_json_FOUND nlohmann-json3-dev)
find_package(JPEG QUIET)
require(JPEG_FOUND libjpeg62-turbo-dev)
find_package(PNG QUIET)
require(PNG_FOUND libpng-dev)
# Linked statically, so that the installed command needs nothing that conda-forge lacks.
find_library(HIGHWAYHASH_LIBRARY libhighwayhash.a)
require(HIGHWAYHASH_LIBRARY libhighwayhash-dev)
# pyarrow's libparquet exports the symbols of its own OpenSSL. A shared libcrypto that is loaded
# with it binds to those, and then crashes, as in `import hashlib`. So the system's is linked
# statically, ahead of Parquet, and its symbols are hidden.
find_library(STATIC_CRYPTO_LIBRARY libcrypto.a NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
require(STATIC_CRYPTO_LIBRARY libssl-dev)
# The system's, to match the headers that the compiler finds.
find_library(WEBP_LIBRARY webp NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
require(WEBP_LIBRARY libwebp-dev)
find_library(WEBP_DEMUX_LIBRARY webpdemux NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
require(WEBP_DEMUX_LIBRARY libwebp-dev)
find_library(GIF_LIBRARY gif NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH)
require(GIF_LIBRARY libgif-dev)
find_file(STB_IMAGE_HEADER stb/stb_image.h)
require(STB_IMAGE_HEADER libstb-dev)
# Only its header is used, so nothing is linked.
find_path(XXHASH_INCLUDE_DIR xxhash.h)
require(XXHASH_INCLUDE_DIR libxxhash-dev)

add_library(recordmill_internals INTERFACE)
target_include_directories(recordmill_internals INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
target_include_directories(recordmill_internals SYSTEM INTERFACE $<BUILD_INTERFACE:${XXHASH_INCLUDE_DIR}>)
target_link_options(recordmill_internals INTERFACE -Wl,--exclude-libs,libcrypto.a)
target_link_libraries(recordmill_internals INTERFACE
  ${STATIC_CRYPTO_LIBRARY} Parquet::parquet_shared Threads::Threads ${ISAL_LIBRARY} ZLIB::ZLIB fmt::fmt
  ${CMAKE_DL_LIBS} ${HIGHWAYHASH_LIBRARY}
  ${ZSTD_LIBRARY} ${SIMDJSON_LIBRARY} ${YAML_LIBRARY}
  ${WEBP_DEMUX_LIBRARY} ${WEBP_LIBRARY} ${GIF_LIBRARY}
  $<BUILD_INTERFACE:CLI11::CLI11> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> JPEG::JPEG PNG::PNG)
