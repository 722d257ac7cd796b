# Linux systems often have a library but not its header. For those whose interface is a few stable
# functions and no struct, the folders here declare what libfastio calls.

# Unless `name`_INCLUDE_DIR and `name`_LIBRARY were both found, points them at our prototypes and
# at the file `soname`, if the system has that.
function(fall_back_on_prototypes name soname)
  if((${name}_INCLUDE_DIR AND ${name}_LIBRARY) OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    return()
  endif()
  find_library(${name}_RUNTIME_LIBRARY ${soname})
  if(${name}_RUNTIME_LIBRARY)
    string(TOLOWER ${name} folder)
    set(${name}_INCLUDE_DIR "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${folder}" PARENT_SCOPE)
    set(${name}_LIBRARY "${${name}_RUNTIME_LIBRARY}" PARENT_SCOPE)
  endif()
endfunction()
