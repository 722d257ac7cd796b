/* What the resize needs of PNG. */
#ifndef FASTIO_PNG_H
#define FASTIO_PNG_H

#include "image/decoders.h"

#ifdef FASTIO_HAS_LIBDEFLATE
extern const fastio__decoder fastio__png_decoder;
#define FASTIO_PNG_DECODER &fastio__png_decoder
#else
#define FASTIO_PNG_DECODER NULL
#endif

#endif
