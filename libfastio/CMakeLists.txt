cmake_minimum_required(VERSION 3.20)
project(libfastio VERSION 0.1.0 LANGUAGES C)

option(FASTIO_WERROR "Treat warnings as errors" OFF)
option(FASTIO_LIBNUMA "Use libnuma, on Linux, if it is found" ON)
option(FASTIO_LIBDEFLATE "Decode PNG with libdeflate, if it is found" ON)
option(FASTIO_LIBWEBP "Decode WebP with libwebp, if it is found" ON)
option(FASTIO_TESTS "Build the C tests" OFF)
option(FASTIO_EMULATED_TESTS "Also test the AVX-512 kernels through SIMDe" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()

if(MSVC)
  add_compile_options(/W4 $<$<BOOL:${FASTIO_WERROR}>:/WX>)
else()
  # A contracted multiply-add rounds differently, and results must not depend on the CPU.
  add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off $<$<BOOL:${FASTIO_WERROR}>:-Werror>)
endif()

include(src/prototypes/fallback.cmake)

add_library(fastio SHARED
  src/cache.c src/checksum.c src/copy.c src/error.c src/placement.c src/read.c src/rows.c
  src/order.c src/shards.c src/shared.c src/version.c src/whole_files.c)
target_sources(fastio PRIVATE src/bfloat16.c src/chain.c src/draws.c src/memo.c)
target_sources(fastio PRIVATE src/region.c src/region_read.c)
target_include_directories(fastio PUBLIC include PRIVATE private src)
target_compile_definitions(fastio PRIVATE FASTIO_BUILDING FASTIO_VERSION_TEXT="${PROJECT_VERSION}")

if(WIN32)
  target_sources(fastio PRIVATE
    src/win/cpus.c src/win/file.c src/win/path.c src/win/placement.c src/win/shared.c
    src/win/system_error.c)
  # MinGW would otherwise name it libfastio.dll.
  set_target_properties(fastio PROPERTIES PREFIX "")
else()
  target_sources(fastio PRIVATE
    src/unix/file.c src/unix/pages.c src/unix/shared.c src/unix/system_error.c)
  target_compile_definitions(fastio PRIVATE _FILE_OFFSET_BITS=64)
  set(placement src/unix/placement_none.c)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    target_sources(fastio PRIVATE src/unix/joining_linux.c src/unix/shared_linux.c)
    target_link_libraries(fastio PRIVATE rt) # shm_open, before glibc 2.34
    find_path(NUMA_INCLUDE_DIR numaif.h)
    find_library(NUMA_LIBRARY numa)
    fall_back_on_prototypes(NUMA libnuma.so.1)
    if(FASTIO_LIBNUMA AND NUMA_INCLUDE_DIR AND NUMA_LIBRARY)
      set(placement src/unix/placement_linux.c)
      target_include_directories(fastio SYSTEM PRIVATE ${NUMA_INCLUDE_DIR})
      target_link_libraries(fastio PRIVATE ${NUMA_LIBRARY})
    else()
      message(STATUS "Building without libnuma: every machine will count as one NUMA node")
    endif()
  endif()
  target_sources(fastio PRIVATE ${placement})
endif()

include(CheckCSourceCompiles)
check_c_source_compiles([[
  #if !defined(__x86_64__) && !defined(_M_X64)
  #error
  #endif
  int main(void) { return 0; }]] FASTIO_TARGETS_X86_64)
include(src/checksum.cmake)

install(TARGETS fastio)
install(FILES include/fastio.h TYPE INCLUDE)

if(FASTIO_TESTS)
  enable_testing()
  set(tests chain checksum placement read region shared targets warp)
  if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    list(APPEND tests read_calls)
  endif()
  foreach(name IN LISTS tests)
    add_executable(test_${name} tests/test_${name}.c)
    target_include_directories(test_${name} PRIVATE private)
    target_link_libraries(test_${name} PRIVATE fastio)
    add_test(NAME ${name} COMMAND test_${name})
  endforeach()
  add_executable(read_range examples/read_range.c)
  target_link_libraries(read_range PRIVATE fastio)
  add_test(NAME example COMMAND read_range)
endif()

include(src/image/sources.cmake)
include(src/parquet/sources.cmake)
include(src/png/sources.cmake)
include(src/sound/sources.cmake)
include(src/webp/sources.cmake)

if(FASTIO_TESTS AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
  find_package(Threads REQUIRED)
  add_executable(test_threads tests/test_threads.c)
  target_include_directories(test_threads PRIVATE private)
  target_link_libraries(test_threads PRIVATE fastio JPEG::JPEG Threads::Threads)
  add_test(NAME threads COMMAND test_threads)
endif()

# For a target that is made of the library's own objects, and so can call its hidden functions.
function(fastio_use_internals target)
  target_include_directories(${target} PUBLIC include private src)
  target_compile_definitions(${target} PUBLIC $<TARGET_PROPERTY:fastio,COMPILE_DEFINITIONS>)
  get_target_property(libraries fastio LINK_LIBRARIES)
  target_link_libraries(${target} PUBLIC ${libraries})
endfunction()

if(FASTIO_TESTS)
  add_executable(test_kernels tests/test_kernels.c $<TARGET_OBJECTS:fastio>)
  fastio_use_internals(test_kernels)
  add_test(NAME kernels COMMAND test_kernels)
  if(FASTIO_EMULATED_TESTS AND FASTIO_TARGETS_X86_64)
    include(tests/emulated/tests.cmake)
  endif()
endif()
