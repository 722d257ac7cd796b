# Puts libfastio and its binding inside the pyfastio folder of the wheel that pip builds.
cmake_minimum_required(VERSION 3.20)
get_filename_component(root "${CMAKE_CURRENT_SOURCE_DIR}/../.." ABSOLUTE)

# A self-contained wheel is built on what ci/packages/bundle.py fetched into this folder.
if(FASTIO_BUNDLE)
  include(bundle.cmake)
endif()
project(fastio_wheel LANGUAGES C)
include(system_packages.cmake)

# libjpeg-turbo may lie outside the system's search path, as it does under Homebrew or conda.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# A wheel cannot hold the symbolic links of a versioned library.
set(CMAKE_PLATFORM_NO_VERSIONED_SONAME ON)
add_subdirectory("${root}/libfastio" libfastio)

find_package(Python REQUIRED COMPONENTS Interpreter)
set(binding "${CMAKE_CURRENT_BINARY_DIR}/_ffi.py")
add_custom_target(binding ALL
  COMMAND Python::Interpreter "${root}/pyfastio/generate_binding.py" "${binding}"
  VERBATIM)

install(TARGETS fastio
  LIBRARY DESTINATION pyfastio COMPONENT wheel
  RUNTIME DESTINATION pyfastio COMPONENT wheel)
install(FILES "${binding}" DESTINATION pyfastio COMPONENT wheel)
