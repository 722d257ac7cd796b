/* What is left of this folder in a build without libdeflate. */
#include "fastio_image.h"

const char *fastio_png_library_version(void) { return NULL; }
