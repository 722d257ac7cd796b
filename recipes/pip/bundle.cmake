# Keeps the system's libraries out of sight, or they could be bundled under another's licence.
cmake_path(ABSOLUTE_PATH FASTIO_BUNDLE BASE_DIRECTORY "${root}" NORMALIZE OUTPUT_VARIABLE bundle)
set(CMAKE_PREFIX_PATH "${bundle}" "${bundle}/Library" "${bundle}/xxhash" "${bundle}/xxhash/Library")
set(CMAKE_FIND_ROOT_PATH "${bundle}")
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)

# For Linux the folder also holds a compiler, which links to an old glibc.
file(GLOB compiler "${bundle}/bin/*-conda-linux-gnu-gcc")
if(compiler)
  set(CMAKE_C_COMPILER "${compiler}")
endif()
