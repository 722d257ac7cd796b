# PNG, on libdeflate. Without that library, pyfastio decodes PNG with Pillow.
find_path(DEFLATE_INCLUDE_DIR libdeflate.h)
find_library(DEFLATE_LIBRARY NAMES deflate libdeflate)
if(NOT (FASTIO_LIBDEFLATE AND DEFLATE_INCLUDE_DIR AND DEFLATE_LIBRARY))
  message(STATUS "Building without libdeflate: Pillow will decode PNG")
  target_sources(fastio PRIVATE src/png/absent.c)
  return()
endif()

set(png_sources src/png/chunks.c src/png/convert.c src/png/inflate.c src/png/png.c
  src/png/unfilter.c src/png/wavefront.c)
target_sources(fastio PRIVATE ${png_sources})
set_source_files_properties(${png_sources} PROPERTIES COMPILE_OPTIONS "${image_options}")
target_compile_definitions(fastio PRIVATE FASTIO_HAS_LIBDEFLATE)
target_include_directories(fastio SYSTEM PRIVATE ${DEFLATE_INCLUDE_DIR})
target_link_libraries(fastio PRIVATE ${DEFLATE_LIBRARY})

if(FASTIO_TESTS)
  add_image_test(png tests/test_png.c ${DEFLATE_LIBRARY})
  target_include_directories(test_png SYSTEM PRIVATE ${DEFLATE_INCLUDE_DIR})
endif()
