#include "entropy.h"

/* The idle table jumps from the last slot to the end of the spare block, and stays there. */
#define IDLE_JUMP 64
_Static_assert((FASTIO_LAST_SLOT | IDLE_JUMP) == FASTIO_SLOTS - 1, "a run has an even block count");

/* A table of several symbols a step pays for its making after about this many bytes. A fuzzer's
 * files are small, and must reach such tables too. */
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
#define STRIDE_BYTES 200
#else
#define STRIDE_BYTES 6000
#endif

/* The 1 that follows a lane's bits starts here, so that a missing symbol's length loses it. */
#define MARKER ((uint64_t)2)

FASTIO_INLINE size_t bits_consumed(uint64_t bits) { return fastio__trailing_zeros(bits) - 1; }

static void idle(fastio__entropy *entropy, int lane) {
    static const uint8_t nothing[8] = {0};
    entropy->next[lane] = nothing;
    entropy->bits[lane] = MARKER;
    entropy->slot[lane] = FASTIO_SLOTS - 1;
    entropy->stop[lane] = FASTIO_SLOTS;
}

/* Chroma has about a quarter as many bytes in each block as luma has. */
static const fastio__steps *ac_steps(const fastio__frame *frame, int block, size_t bytes,
                                     fastio__arena *arena) {
    const fastio__huffman *table = frame->block[block].ac;
    size_t share = 0, total = 0;
    for (int i = 0; i < frame->blocks; i++) {
        const size_t weight = frame->block[i].component ? 1 : 4;
        total += weight;
        if (frame->block[i].ac == table) share += weight;
    }
    if (bytes / total * share < STRIDE_BYTES) return &table->singles;
    fastio__steps *steps = fastio__allocate(arena, 1, sizeof *steps);
    if (steps) fastio__huffman_strides(table, steps);
    return steps;
}

fastio__entropy *fastio__entropy_make(const fastio__frame *frame, size_t bytes,
                                      fastio__arena *arena) {
    fastio__entropy *entropy = fastio__allocate(arena, 1, sizeof *entropy);
    if (!entropy) return NULL;
    memset(entropy->coefficients, 0, sizeof entropy->coefficients);
    memset(&entropy->idle, 0, sizeof entropy->idle);
    memset(entropy->idle.jump, IDLE_JUMP, sizeof entropy->idle.jump);
    const fastio__steps *strides = NULL;
    for (int block = 0; block < frame->blocks; block++) {
        const fastio__huffman *ac = frame->block[block].ac;
        if (block == 0 || ac != frame->block[block - 1].ac)
            strides = ac_steps(frame, block, bytes, arena);
        for (int at = block; at < FASTIO_RUN_BLOCKS; at += frame->blocks) {
            const fastio__steps **after = entropy->steps + 64 * (at + 1);
            after[-1] = &frame->block[block].dc->singles;
            /* A leading symbol must not reach the last slot, since a DC symbol follows that. */
            for (int slot = 0; slot < 63 - FASTIO_STEP_LEAD; slot++) after[slot] = strides;
            for (int slot = 63 - FASTIO_STEP_LEAD; slot < 63; slot++) after[slot] = &ac->singles;
        }
    }
    for (int slot = FASTIO_LAST_SLOT; slot < FASTIO_SLOTS; slot++)
        entropy->steps[slot] = &entropy->idle;
    for (int lane = 0; lane < FASTIO_LANES; lane++) idle(entropy, lane);
    entropy->frame = frame;
    entropy->bad_code = 0;
    return arena->failed ? NULL : entropy;
}

/* Every run ends at the last slot, so a short one starts part of the way in. */
static size_t first_slot(int blocks) { return (size_t)(FASTIO_LAST_SLOT + 1 - 64 * blocks); }

void fastio__entropy_start(fastio__entropy *entropy, int lane, const fastio__stream *stream,
                           int blocks) {
    entropy->next[lane] = stream->buffer + stream->bit / 8;
    entropy->bits[lane] = MARKER << stream->bit % 8;
    entropy->slot[lane] = first_slot(blocks) - 1;
    entropy->stop[lane] = FASTIO_LAST_SLOT;
}

int16_t *fastio__entropy_finish(fastio__entropy *entropy, int lane, fastio__stream *stream,
                                int blocks) {
    stream->bit =
        8 * (size_t)(entropy->next[lane] - stream->buffer) + bits_consumed(entropy->bits[lane]);
    const int whole = entropy->slot[lane] % 64 == 63;
    idle(entropy, lane);
    if (!whole || entropy->bad_code || fastio__stream_overran(stream)) return NULL;
    return entropy->coefficients[lane] + first_slot(blocks);
}

/* The marker has moved up by as many bits as were consumed since the last refill. */
FASTIO_INLINE uint64_t refill(fastio__entropy *entropy, int lane, uint64_t bits) {
    const size_t consumed = bits_consumed(bits);
    entropy->next[lane] += consumed / 8;
    return ((fastio__load_big_endian(entropy->next[lane]) | MARKER) & ~(uint64_t)1) << consumed % 8;
}

/* A lane while it is in registers. */
typedef struct lane_state {
    uint64_t bits;
    size_t slot;
    uint32_t value; /* of that slot, in its low half, and not yet stored */
} lane_state;

FASTIO_INLINE lane_state load(fastio__entropy *entropy, int lane) {
    const size_t slot = entropy->slot[lane];
    return (lane_state){entropy->bits[lane], slot, (uint16_t)entropy->coefficients[lane][slot]};
}

FASTIO_INLINE void save(fastio__entropy *entropy, int lane, lane_state state) {
    entropy->bits[lane] = state.bits;
    entropy->slot[lane] = state.slot;
    entropy->coefficients[lane][state.slot] = (int16_t)state.value;
}

/* Returns 0, having done nothing, if the symbol is missing or longer than the bits in hand. The
 * last value is stored a step late, because a store that waits for its address holds up later
 * loads. */
FASTIO_INLINE int step(fastio__entropy *entropy, int lane, lane_state *state) {
    const fastio__steps *steps = entropy->steps[state->slot];
    const size_t top = (size_t)(state->bits >> (64 - FASTIO_STEP_BITS));
    const size_t length = steps->length[top];
    const uint64_t rest = state->bits << length;
    if (FASTIO_UNLIKELY(!rest)) return 0;
    const uint64_t values = steps->values[top];
    int16_t *to = entropy->coefficients[lane] + state->slot;
    memcpy(to, &values, sizeof values);
    *to = (int16_t)state->value;
    state->slot = (state->slot + steps->advance[top]) | steps->jump[top];
    state->value = (uint32_t)((state->bits >> (0 - length) % 64) + values);
    state->bits = rest;
    return 1;
}

/* Reads one symbol of any length. */
FASTIO_INLINE void step_slowly(fastio__entropy *entropy, int lane) {
    const size_t slot = entropy->slot[lane];
    const int block = (int)((slot + 1) / 64 - 1) % entropy->frame->blocks;
    const fastio__huffman *table =
        slot % 64 == 63 ? entropy->frame->block[block].dc : entropy->frame->block[block].ac;
    const uint64_t bits = refill(entropy, lane, entropy->bits[lane]);
    const fastio__symbol symbol = fastio__huffman_symbol(table, bits);
    entropy->bad_code |= !symbol.length;
    entropy->bits[lane] = bits << symbol.length;
    entropy->slot[lane] = (slot + symbol.advance) | symbol.jump;
    entropy->coefficients[lane][entropy->slot[lane]] = symbol.value;
}

/* Spelled out, so that every compiler keeps the lanes in registers. */
#define EACH_LANE(DO) DO(0) DO(1) DO(2) DO(3) DO(4)
#define LOAD(n) lane_state lane##n = load(entropy, n);
#define REFILL(n) lane##n.bits = refill(entropy, n, lane##n.bits);
#define STEP(n) if (!step(entropy, n, &lane##n)) { stuck = n; break; }
#define RUNNING(n) lane##n.slot < entropy->stop[n] &&
#define SAVE(n) save(entropy, n, lane##n);

/* Returns the lane whose next step must be taken slowly, or -1 once a lane is done. */
FASTIO_INLINE int step_quickly(fastio__entropy *entropy) {
    int stuck = -1;
    EACH_LANE(LOAD)
    do {
        EACH_LANE(REFILL)
        EACH_LANE(STEP)
        EACH_LANE(STEP)
        EACH_LANE(STEP)
        EACH_LANE(STEP)
    } while (EACH_LANE(RUNNING) 1);
    EACH_LANE(SAVE)
    return stuck;
}

FASTIO_INLINE void run(fastio__entropy *entropy) {
    for (int stuck; (stuck = step_quickly(entropy)) >= 0;) step_slowly(entropy, stuck);
}

void fastio__entropy_run(fastio__entropy *entropy) { run(entropy); }

#ifdef FASTIO_HAS_AVX2
FASTIO_AVX2 void fastio__entropy_run_bmi2(fastio__entropy *entropy) { run(entropy); }
#endif
