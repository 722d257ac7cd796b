/* Cuts out of a JPEG what a GPU needs to decode a rectangle of it. */
#ifndef FASTIO_JPEG_SEGMENTS_H
#define FASTIO_JPEG_SEGMENTS_H

#include "image/stager.h"

extern const fastio__stager fastio__jpeg_stager;

#endif
