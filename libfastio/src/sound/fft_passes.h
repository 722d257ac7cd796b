/* The transform, for the types `real` and `lanes`, as the function POWERS. The file that includes
 * this defines those three.
 *
 * Stockham's arrangement: each pass writes to the other buffer, so the result is in order. */
#include "image/simd.h"

typedef struct root {
    real re, im;
} root;

/* A pass splits each of `ways` interleaved transforms into several of length `part`. */
typedef struct pass {
    size_t part, ways;
    const real *roots;
    size_t stride; /* in `roots`, for the length before the split */
} pass;

FASTIO_INLINE root root_of(const pass *p, size_t power) {
    const real *pair = p->roots + 2 * power * p->stride;
    return (root){pair[0], pair[1]};
}

FASTIO_INLINE void store_turned(lanes *to, int lane, real re, real im, root by) {
    to->re[lane] = re * by.re - im * by.im;
    to->im[lane] = re * by.im + im * by.re;
}

FASTIO_INLINE void butterfly(const lanes *restrict in, size_t apart, const root *restrict turns,
                             lanes *restrict out0, lanes *restrict out1, lanes *restrict out2,
                             lanes *restrict out3) {
    const lanes *a = in, *b = a + apart, *c = b + apart, *d = c + apart;
    EACH_LANE(i) {
        real ac_re = a->re[i] + c->re[i], ac_im = a->im[i] + c->im[i];
        real bd_re = b->re[i] + d->re[i], bd_im = b->im[i] + d->im[i];
        real a_c_re = a->re[i] - c->re[i], a_c_im = a->im[i] - c->im[i];
        real b_d_re = b->re[i] - d->re[i], b_d_im = b->im[i] - d->im[i];
        out0->re[i] = ac_re + bd_re;
        out0->im[i] = ac_im + bd_im;
        store_turned(out1, i, a_c_re + b_d_im, a_c_im - b_d_re, turns[0]);
        store_turned(out2, i, ac_re - bd_re, ac_im - bd_im, turns[1]);
        store_turned(out3, i, a_c_re - b_d_im, a_c_im + b_d_re, turns[2]);
    }
}

FASTIO_INLINE void split_in_four(const pass *p, const lanes *in, lanes *out) {
    size_t ways = p->ways, apart = ways * p->part;
    for (size_t j = 0; j < p->part; j++, out += 3 * ways) {
        const root turns[3] = {root_of(p, j), root_of(p, 2 * j), root_of(p, 3 * j)};
        for (size_t way = 0; way < ways; way++, in++, out++) {
            butterfly(in, apart, turns, out, out + ways, out + 2 * ways, out + 3 * ways);
        }
    }
}

/* Output `k` of a transform of length `radix`, by its definition. */
FASTIO_INLINE void sum_terms(const pass *p, size_t radix, const lanes *restrict in, size_t k,
                             root turn, lanes *restrict out) {
    real re[LANES], im[LANES];
    EACH_LANE(i) re[i] = in->re[i], im[i] = in->im[i];
    for (size_t term = 1, power = 0; term < radix; term++) {
        power += power + k < radix ? k : k - radix;
        const root by = root_of(p, power * p->part);
        in += p->ways * p->part;
        /* This loop must unroll, or GCC keeps the sums in memory and takes three times as long. */
        for (int i = 0; i < LANES; i++) {
            re[i] += in->re[i] * by.re - in->im[i] * by.im;
            im[i] += in->re[i] * by.im + in->im[i] * by.re;
        }
    }
    EACH_LANE(i) store_turned(out, i, re[i], im[i], turn);
}

FASTIO_INLINE void split(const pass *p, size_t radix, const lanes *in, lanes *out) {
    for (size_t j = 0; j < p->part; j++, in += p->ways) {
        for (size_t k = 0; k < radix; k++) {
            const root turn = root_of(p, j * k);
            for (size_t way = 0; way < p->ways; way++) {
                sum_terms(p, radix, in + way, k, turn, out++);
            }
        }
    }
}

FASTIO_INLINE root plus_turned(root sum, const lanes *x, int lane, root by) {
    return (root){sum.re + (x->re[lane] * by.re - x->im[lane] * by.im),
                  sum.im + (x->re[lane] * by.im + x->im[lane] * by.re)};
}

/* `sum_terms` for a radix of five, with the same roundings, but with the sum in registers. */
FASTIO_INLINE void sum_five(const lanes *restrict in, size_t apart, const root *restrict by,
                            root turn, lanes *restrict out) {
    EACH_LANE(i) {
        root sum = {in->re[i], in->im[i]};
        sum = plus_turned(sum, in + apart, i, by[0]);
        sum = plus_turned(sum, in + 2 * apart, i, by[1]);
        sum = plus_turned(sum, in + 3 * apart, i, by[2]);
        sum = plus_turned(sum, in + 4 * apart, i, by[3]);
        store_turned(out, i, sum.re, sum.im, turn);
    }
}

/* Frames of 25 ms at 16 kHz have 400 samples, and so spend most of their time here. */
FASTIO_INLINE void split_in_five(const pass *p, const lanes *in, lanes *out) {
    const size_t ways = p->ways, apart = ways * p->part;
    for (size_t k = 0; k < 5; k++) {
        root by[4];
        for (size_t term = 1; term < 5; term++) by[term - 1] = root_of(p, term * k % 5 * p->part);
        for (size_t j = 0; j < p->part; j++) {
            const root turn = root_of(p, j * k);
            for (size_t way = 0; way < ways; way++) {
                sum_five(in + j * ways + way, apart, by, turn, out + (5 * j + k) * ways + way);
            }
        }
    }
}

/* Returns whichever of `data` and `spare` holds the result. */
FASTIO_INLINE const lanes *transform(lanes *data, lanes *spare, pass p) {
    while (p.part > 1) {
        size_t radix = p.part % 4 ? 2 : 4;
        while (p.part % radix) radix++;
        p.part /= radix;
        if (radix == 4) {
            split_in_four(&p, data, spare);
        } else if (radix == 5) {
            split_in_five(&p, data, spare);
        } else if (radix == 2) {
            split(&p, 2, data, spare); /* With a constant, its loops unroll. */
        } else {
            split(&p, radix, data, spare);
        }
        p.ways *= radix;
        p.stride *= radix;
        lanes *result = spare;
        spare = data;
        data = result;
    }
    return data;
}

/* Bins k and size / 2 - k of a real signal, from those of its even and odd samples as one. */
FASTIO_INLINE void untangle(const lanes *a, const lanes *b, const real *turn, float *restrict low,
                            float *restrict high) {
    const real cosine = turn[0], sine = turn[1];
    EACH_LANE(i) {
        real even_re = a->re[i] + b->re[i], even_im = a->im[i] - b->im[i];
        real odd_re = a->im[i] + b->im[i], odd_im = b->re[i] - a->re[i];
        real re = odd_re * cosine - odd_im * sine, im = odd_re * sine + odd_im * cosine;
        low[i] = (float)((even_re + re) * (even_re + re) + (even_im + im) * (even_im + im));
        high[i] = (float)((even_re - re) * (even_re - re) + (even_im - im) * (even_im - im));
    }
}

FASTIO_INLINE void find_powers(lanes *data, lanes *spare, size_t size, const real *roots,
                               float *restrict powers) {
    const size_t half = size / 2, odd = size % 2;
    const lanes *z = transform(data, spare, (pass){odd ? size : half, 1, roots, odd ? 1 : 2});
    if (odd) {
        for (size_t bin = 0; bin <= half; bin++, z++, powers += LANES) {
            EACH_LANE(i) powers[i] = (float)(z->re[i] * z->re[i] + z->im[i] * z->im[i]);
        }
        return;
    }
    float twin[LANES];
    for (size_t k = 0; 2 * k <= half; k++) {
        float *high = 2 * k < half ? powers + (half - k) * LANES : twin;
        untangle(z + k, z + (k ? half - k : 0), roots + 2 * k, powers + k * LANES, high);
    }
}

#ifdef FASTIO_HAS_AVX2
FASTIO_AVX2 static void find_powers_avx2(lanes *data, lanes *spare, size_t size, const real *roots,
                                         float *powers) {
    find_powers(data, spare, size, roots, powers);
}
#endif

void POWERS(lanes *data, lanes *spare, size_t size, const real *roots, int32_t simd,
            float *powers) {
#ifdef FASTIO_HAS_AVX2
    if (fastio__runs_avx2(simd)) {
        find_powers_avx2(data, spare, size, roots, powers);
        return;
    }
#endif
    (void)simd;
    find_powers(data, spare, size, roots, powers);
}
