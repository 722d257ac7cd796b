# xxHash is compiled in from its header. Without that, the system's shared library is called.
find_path(XXHASH_INCLUDE_DIR xxhash.h)
if(NOT XXHASH_INCLUDE_DIR)
  fall_back_on_prototypes(XXHASH libxxhash.so.0)
endif()
if(NOT XXHASH_INCLUDE_DIR)
  message(FATAL_ERROR "There is neither xxhash.h nor libxxhash.so.0: install xxHash 0.8 or later")
endif()
target_include_directories(fastio SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

function(link_system_xxhash)
  include(CheckCSourceRuns)
  set(CMAKE_REQUIRED_LIBRARIES ${XXHASH_LIBRARY})
  # Earlier versions have the same function under the same soname, but it gives other values.
  check_c_source_runs([[
    unsigned XXH_versionNumber(void);
    int main(void) { return XXH_versionNumber() < 800; }]] FASTIO_XXHASH_IS_STABLE)
  if(NOT FASTIO_XXHASH_IS_STABLE)
    message(FATAL_ERROR "${XXHASH_LIBRARY} is too old: install xxHash 0.8 or later")
  endif()
  target_link_libraries(fastio PRIVATE ${XXHASH_LIBRARY})
endfunction()

if(XXHASH_LIBRARY)
  link_system_xxhash()
elseif(FASTIO_TARGETS_X86_64 AND NOT (MINGW AND CMAKE_C_COMPILER_ID STREQUAL "GNU"))
  # MinGW's GCC is left out because it does not align the stack for xxHash's vectors.
  target_sources(fastio PRIVATE src/checksum_avx2.c)
  target_compile_definitions(fastio PRIVATE FASTIO_CHECKSUM_AVX2)
  set_source_files_properties(src/checksum_avx2.c PROPERTIES
    COMPILE_OPTIONS $<IF:$<BOOL:${MSVC}>,/arch:AVX2,-mavx2>)
endif()
