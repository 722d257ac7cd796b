#include "fft.h"

typedef float real;
typedef float_lanes lanes;
#define POWERS fastio__float_powers

#include "fft_passes.h"
