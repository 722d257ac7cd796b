/* What the resize needs of WebP. */
#ifndef FASTIO_WEBP_H
#define FASTIO_WEBP_H

#include "image/decoders.h"

#ifdef FASTIO_HAS_LIBWEBP
extern const fastio__decoder fastio__webp_decoder;
#define FASTIO_WEBP_DECODER &fastio__webp_decoder
#else
#define FASTIO_WEBP_DECODER NULL
#endif

#endif
