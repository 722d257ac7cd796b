# WebP, on libwebp. Without that library, pyfastio decodes WebP with Pillow.
find_path(WEBP_INCLUDE_DIR webp/decode.h)
# Windows loads one DLL of a name, and torchvision's wheel brings a libwebp.dll of its own.
find_library(WEBP_LIBRARY NAMES webpdecoder libwebpdecoder webp libwebp NAMES_PER_DIR)
if(NOT (FASTIO_LIBWEBP AND WEBP_INCLUDE_DIR AND WEBP_LIBRARY))
  message(STATUS "Building without libwebp: Pillow will decode WebP")
  target_sources(fastio PRIVATE src/webp/absent.c)
  return()
endif()

add_optional_decoder(FASTIO_HAS_LIBWEBP ${WEBP_INCLUDE_DIR} ${WEBP_LIBRARY}
  src/webp/container.c src/webp/decoder.c)

if(FASTIO_TESTS)
  find_library(WEBP_ENCODER_LIBRARY NAMES webp libwebp REQUIRED)
  add_image_test(webp tests/test_webp.c ${WEBP_ENCODER_LIBRARY})
  target_include_directories(test_webp SYSTEM PRIVATE ${WEBP_INCLUDE_DIR})
endif()
