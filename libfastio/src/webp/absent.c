/* What is left of this folder in a build without libwebp. */
#include "fastio_image.h"

int32_t fastio_webp_library_version(void) { return 0; }
