# The image half of the library: resize and pixel kernels here, ../jpeg and ../recoded.
find_package(JPEG REQUIRED)

file(GLOB FASTIO_IMAGE_SOURCES CONFIGURE_DEPENDS
  "${CMAKE_CURRENT_LIST_DIR}/*.c" "${CMAKE_CURRENT_LIST_DIR}/../jpeg/*.c"
  "${CMAKE_CURRENT_LIST_DIR}/../recoded/*.c")
target_sources(fastio PRIVATE ${FASTIO_IMAGE_SOURCES})
target_link_libraries(fastio PRIVATE JPEG::JPEG)

if(MSVC)
  # C4611 warns of setjmp in C++, and C4324 of the padding that a jmp_buf needs.
  set_source_files_properties(${FASTIO_IMAGE_SOURCES} PROPERTIES COMPILE_OPTIONS "/wd4611;/wd4324")
else()
  # The kernels rely on full unrolling, and packagers' flags often stop at -O2.
  set(image_options $<$<NOT:$<CONFIG:Debug>>:-O3>)
  if(MINGW AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
    # GCC spills 32-byte vectors to a stack that Windows aligns to only 16.
    list(APPEND image_options -Wa,-muse-unaligned-vector-move)
  endif()
  set_source_files_properties(${FASTIO_IMAGE_SOURCES} PROPERTIES COMPILE_OPTIONS "${image_options}")
endif()

# Adds a decoder that stands on an optional library, and defines `macro`. Its sources follow.
function(add_optional_decoder macro headers library)
  target_sources(fastio PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS "${image_options}")
  target_compile_definitions(fastio PRIVATE ${macro})
  target_include_directories(fastio SYSTEM PRIVATE ${headers})
  target_link_libraries(fastio PRIVATE ${library})
endfunction()

# A test that uses tests/image_support.h. Further arguments are libraries that it needs.
function(add_image_test name source)
  add_executable(test_${name} ${source})
  target_include_directories(test_${name} PRIVATE private)
  target_link_libraries(test_${name} PRIVATE fastio JPEG::JPEG ${ARGN})
  if(MSVC)
    target_compile_options(test_${name} PRIVATE /wd4611 /wd4324)
  endif()
  add_test(NAME ${name} COMMAND test_${name})
endfunction()

if(FASTIO_TESTS)
  add_image_test(image tests/image_test.c)
  add_image_test(recoded tests/recoded_test.c)
endif()
