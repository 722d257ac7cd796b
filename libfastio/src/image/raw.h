/* Images that are stored as their pixels. */
#ifndef FASTIO_RAW_H
#define FASTIO_RAW_H

#include "decoders.h"

extern const fastio__decoder fastio__raw_decoder;

#endif
