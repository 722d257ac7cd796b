/* What the resize needs of recoded JPEGs. */
#ifndef FASTIO_RECODED_RECODED_H
#define FASTIO_RECODED_RECODED_H

#include "image/decoders.h"

extern const fastio__decoder fastio__recoded_decoder;

#endif
