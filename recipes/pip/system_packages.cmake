# Without conda, libfastio is built against the system's libraries. Names all that are missing.
function(fastio_require_system_packages)
  set(headers jpeglib.h xxhash.h)
  set(apt_names libjpeg-dev libxxhash-dev)
  set(dnf_names libjpeg-turbo-devel xxhash-devel)
  set(brew_names jpeg-turbo xxhash)
  foreach(header apt dnf brew IN ZIP_LISTS headers apt_names dnf_names brew_names)
    find_path(FASTIO_SYSTEM_${header} ${header})
    if(NOT FASTIO_SYSTEM_${header})
      string(APPEND missing " ${header}")
      string(APPEND apt_missing " ${apt}")
      string(APPEND dnf_missing " ${dnf}")
      string(APPEND brew_missing " ${brew}")
    endif()
  endforeach()
  if(missing)
    message(FATAL_ERROR
      "Missing system headers:${missing}. Install them and try again:\n"
      "  Debian, Ubuntu:  sudo apt-get install${apt_missing}\n"
      "  Fedora:          sudo dnf install${dnf_missing}\n"
      "  macOS:           brew install${brew_missing}\n"
      "  Windows:         use conda, which brings its own\n")
  endif()
endfunction()

fastio_require_system_packages()

# libfastio builds without these two, and says so in `fastio doctor`.
find_path(DEFLATE_INCLUDE_DIR libdeflate.h)
find_path(WEBP_INCLUDE_DIR webp/decode.h)
if(NOT (DEFLATE_INCLUDE_DIR AND WEBP_INCLUDE_DIR))
  message(WARNING
    "Without libdeflate and libwebp, PNG and WebP load more slowly. To get both:\n"
    "  Debian, Ubuntu:  sudo apt-get install libdeflate-dev libwebp-dev\n"
    "  Fedora:          sudo dnf install libdeflate-devel libwebp-devel\n"
    "  macOS:           brew install libdeflate webp\n")
endif()
