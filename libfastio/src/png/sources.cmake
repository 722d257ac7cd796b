# PNG, on libdeflate. Without that library, pyfastio decodes PNG with Pillow.
find_path(DEFLATE_INCLUDE_DIR libdeflate.h)
find_library(DEFLATE_LIBRARY NAMES deflate libdeflate)
fall_back_on_prototypes(DEFLATE libdeflate.so.0)
if(NOT (FASTIO_LIBDEFLATE AND DEFLATE_INCLUDE_DIR AND DEFLATE_LIBRARY))
  message(STATUS "Building without libdeflate: Pillow will decode PNG")
  target_sources(fastio PRIVATE src/png/absent.c)
  return()
endif()

add_optional_decoder(FASTIO_HAS_LIBDEFLATE ${DEFLATE_INCLUDE_DIR} ${DEFLATE_LIBRARY}
  src/png/chunks.c src/png/convert.c src/png/inflate.c src/png/png.c src/png/unfilter.c
  src/png/wavefront.c)

if(FASTIO_TESTS)
  add_image_test(png tests/test_png.c ${DEFLATE_LIBRARY})
  target_include_directories(test_png SYSTEM PRIVATE ${DEFLATE_INCLUDE_DIR})
endif()
