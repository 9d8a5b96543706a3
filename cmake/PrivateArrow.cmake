# Gives the extension its own copy of Arrow, so that it works beside any version of pyarrow.
#
# The copy is of the libarrow and libparquet in the pyarrow that the build uses. New file names are
# not enough to keep it apart from the user's pyarrow. The dynamic linker binds a symbol to the first
# definition among the libraries loaded with RTLD_GLOBAL, and it shares "unique" symbols even without
# that flag. So every symbol of the copy gets a prefix too.

# The build's Python environment has a recent patchelf. The system may have one that is too old.
function(can_rename_symbols result program)
  execute_process(COMMAND ${program} --help OUTPUT_VARIABLE help ERROR_VARIABLE help)
  if(NOT help MATCHES --rename-dynamic-symbols)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
cmake_path(GET Python_EXECUTABLE PARENT_PATH python_programs)
find_program(PATCHELF patchelf HINTS ${python_programs} VALIDATOR can_rename_symbols NO_CACHE)
if(NOT PATCHELF)
  message(FATAL_ERROR "Building needs patchelf 0.18 or later. Run: pip install patchelf")
endif()

# Writes the copy into `folder`, where the target `extension` is built, and binds the extension to it.
# Sets PRIVATE_ARROW_LIBRARIES to the files.
function(use_private_arrow extension folder)
  get_target_property(arrow Arrow::arrow_shared IMPORTED_LOCATION)
  get_target_property(parquet Parquet::parquet_shared IMPORTED_LOCATION)

  # Each line has a symbol's old name and its new name.
  execute_process(COMMAND ${CMAKE_NM} --dynamic --defined-only --format=just-symbols ${arrow} ${parquet}
    OUTPUT_VARIABLE symbols OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\n" ";" symbols "${symbols}")
  list(REMOVE_DUPLICATES symbols)
  list(TRANSFORM symbols REPLACE "^.+$" "\\0 recordmill\\0")
  list(JOIN symbols "\n" lines)
  set(new_names ${PROJECT_BINARY_DIR}/private_arrow_symbols.txt)
  file(CONFIGURE OUTPUT ${new_names} CONTENT "${lines}\n")

  cmake_path(GET arrow FILENAME arrow_name)
  cmake_path(GET parquet FILENAME parquet_name)
  set(rebind ${PATCHELF} --rename-dynamic-symbols ${new_names}
    --replace-needed ${arrow_name} librecordmill_arrow.so
    --replace-needed ${parquet_name} librecordmill_parquet.so)

  foreach(name arrow parquet)
    set(copy ${folder}/librecordmill_${name}.so)
    # The copy is moved into place when whole, since a running program may have the old one loaded.
    add_custom_command(OUTPUT ${copy} DEPENDS ${${name}} ${new_names} VERBATIM
      COMMAND ${rebind} --output ${copy}.new ${${name}}
      COMMAND ${PATCHELF} --set-soname librecordmill_${name}.so ${copy}.new
      COMMAND ${CMAKE_COMMAND} -E rename ${copy}.new ${copy})
    list(APPEND copies ${copy})
  endforeach()
  add_custom_target(private_arrow DEPENDS ${copies})
  set(PRIVATE_ARROW_LIBRARIES ${copies} PARENT_SCOPE)

  # The extension is linked to the originals, and then edited in the same way as they were.
  add_dependencies(${extension} private_arrow)
  set_target_properties(${extension} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
  add_custom_command(TARGET ${extension} POST_BUILD VERBATIM
    COMMAND ${rebind} $<TARGET_FILE:${extension}>)
endfunction()
