# The image tests again, on a library whose AVX-512 files are built against SIMDe. They then run on
# any CPU with AVX2, which those files fall back on.
find_path(SIMDE_INCLUDE_DIR simde/x86/avx512.h)
if(NOT SIMDE_INCLUDE_DIR)
  message(FATAL_ERROR "There is no SIMDe: sudo apt-get install libsimde-dev")
endif()

get_target_property(avx512_sources fastio SOURCES)
list(FILTER avx512_sources INCLUDE REGEX "_avx512[.]c$")
add_library(fastio_emulated STATIC ${avx512_sources} "${CMAKE_CURRENT_LIST_DIR}/detect.c"
  "$<FILTER:$<TARGET_OBJECTS:fastio>,EXCLUDE,(_avx512|image/simd)[.]c>")
target_include_directories(fastio_emulated SYSTEM BEFORE PRIVATE "${CMAKE_CURRENT_LIST_DIR}")
target_include_directories(fastio_emulated SYSTEM PRIVATE ${SIMDE_INCLUDE_DIR})
# UBSan objects to SIMDe's own shifts.
target_compile_options(fastio_emulated PRIVATE -O2 -Wno-psabi -fno-sanitize=undefined)
fastio_use_internals(fastio_emulated)

foreach(name IN ITEMS image kernels recoded)
  get_target_property(sources test_${name} SOURCES)
  list(FILTER sources INCLUDE REGEX "[.]c$")
  add_executable(test_${name}_emulated ${sources})
  target_link_libraries(test_${name}_emulated PRIVATE fastio_emulated)
  target_compile_definitions(test_${name}_emulated PRIVATE ONLY_THE_BEST_LEVEL)
  add_test(NAME ${name}_emulated COMMAND test_${name}_emulated)
  set_tests_properties(${name}_emulated PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
