#include "fft.h"

typedef double real;
typedef double_lanes lanes;
#define POWERS fastio__double_powers

#include "fft_passes.h"
