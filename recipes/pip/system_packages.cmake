# Without conda, libfastio is built against the system's libraries. Names all that are missing.
include("${CMAKE_CURRENT_LIST_DIR}/../../libfastio/src/prototypes/fallback.cmake")

# Each of `libraries` has its package at the same place in the three lists that follow.
function(fastio_report_missing level problem libraries apt_names dnf_names brew_names)
  foreach(library apt dnf brew IN ZIP_LISTS libraries apt_names dnf_names brew_names)
    if(NOT ${library}_INCLUDE_DIR)
      string(APPEND apt_missing " ${apt}")
      string(APPEND dnf_missing " ${dnf}")
      string(APPEND brew_missing " ${brew}")
    endif()
  endforeach()
  if(apt_missing)
    message(${level}
      "${problem}\n"
      "  Debian, Ubuntu:  sudo apt-get install${apt_missing}\n"
      "  Fedora:          sudo dnf install${dnf_missing}\n"
      "  macOS:           brew install${brew_missing}\n"
      "  Any system:      build a wheel that brings its own: python ci/run.py packages wheel\n")
  endif()
endfunction()

function(fastio_check_system_packages)
  find_path(JPEG_INCLUDE_DIR jpeglib.h)
  find_path(XXHASH_INCLUDE_DIR xxhash.h)
  find_path(DEFLATE_INCLUDE_DIR libdeflate.h)
  find_path(WEBP_INCLUDE_DIR webp/decode.h)
  if(NOT XXHASH_INCLUDE_DIR)
    fall_back_on_prototypes(XXHASH libxxhash.so.0)
  endif()
  if(NOT DEFLATE_INCLUDE_DIR)
    fall_back_on_prototypes(DEFLATE libdeflate.so.0)
  endif()
  fastio_report_missing(FATAL_ERROR "System packages are missing. Install them and try again:"
    "JPEG;XXHASH" "libjpeg-dev;libxxhash-dev" "libjpeg-turbo-devel;xxhash-devel"
    "jpeg-turbo;xxhash")
  # libfastio builds without these two, and says so in `fastio doctor`.
  fastio_report_missing(WARNING "PNG loads faster with libdeflate, and WebP with libwebp:"
    "DEFLATE;WEBP" "libdeflate-dev;libwebp-dev" "libdeflate-devel;libwebp-devel" "libdeflate;webp")
endfunction()

fastio_check_system_packages()
