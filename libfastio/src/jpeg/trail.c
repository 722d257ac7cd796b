#include "trail.h"

#define LANES 6

/* Lanes are looked at between rounds. A step passes the symbols of one entry of a table. */
#define ROUND_STEPS 48

/* Lanes in a photo meet within a few hundred bytes. They may miss each other in a flat area, where
 * every block is full, or if the components share their tables. One lane alone is slower than the
 * scanner, so a miss ends the trail, and after so many in a row no more trails are sought. */
#define MOST_BITS_TO_MEET (8 * 4096)
#define MOST_MISSES 2

/* A phase is a place in an MCU. A block's first 64 phases are its slots. Those from BAD_SLOT on
 * mean that it is damaged, and those from FASTIO_SKIP_ENDS on that a symbol has ended it. */
#define PHASES (FASTIO_SKIP_ENDS + 64)
#define BAD_SLOT 64

/* A lane's state is one word, so that adding a table's entry makes a step. From the lowest bit up
 * it holds the phase, the bit of the stream, and the number of the next note. */
#define BIT_SHIFT FASTIO_SKIP_LENGTH_SHIFT
#define NOTE_SHIFT 32
#define LONGEST_SYMBOL 31
#define BIT_LIMIT ((size_t)1 << (NOTE_SHIFT - BIT_SHIFT))
_Static_assert(FASTIO_MAX_MCU_BLOCKS * PHASES <= 1 << BIT_SHIFT, "a phase fits");
_Static_assert(8 * FASTIO_TRAIL_MOST_BYTES + LONGEST_SYMBOL * ROUND_STEPS < BIT_LIMIT,
               "a bit fits");
_Static_assert(7 + 2 * FASTIO_SKIP_LONGEST + FASTIO_SKIP_BITS <= 64, "one read serves three steps");

struct fastio__trail_finder {
    const fastio__frame *frame;
    size_t lane_notes; /* Each lane has room for so many. */
    int misses;
    const uint16_t *tables[FASTIO_MAX_MCU_BLOCKS * PHASES];
    uint64_t moves[FASTIO_MAX_MCU_BLOCKS * PHASES]; /* From a block's end into the next block. */
    uint32_t *notes; /* The lower half of a lane's state at the start of each block. */
};

FASTIO_INLINE size_t phase_of(uint64_t state) { return (size_t)state % (1 << BIT_SHIFT); }
FASTIO_INLINE size_t bit_of(uint64_t state) { return (size_t)(state >> BIT_SHIFT) % BIT_LIMIT; }
FASTIO_INLINE size_t note_of(uint64_t state) { return (size_t)(state >> NOTE_SHIFT); }

static int has_ended(size_t slot) { return slot == 63 || slot >= FASTIO_SKIP_ENDS; }

static int is_bad(uint64_t state) {
    const size_t slot = phase_of(state) % PHASES;
    return slot >= BAD_SLOT && !has_ended(slot);
}

static void make_phases(fastio__trail_finder *finder, size_t block, const uint16_t *skips,
                        const uint16_t *singles, const uint16_t *next_dc) {
    static const uint16_t nothing[1 << FASTIO_SKIP_BITS] = {0};
    const size_t next = (block + 1) % (size_t)finder->frame->blocks;
    for (size_t slot = 0, phase = block * PHASES; slot < PHASES; slot++, phase++) {
        /* The move stops one short of the next block, because its DC symbol advances by one. */
        const uint64_t move = ((uint64_t)1 << NOTE_SHIFT) + next * PHASES - 1 - phase;
        finder->moves[phase] = has_ended(slot) ? move : 0;
        /* A full block ends with no symbol to say so, and an entry must not reach beyond it. */
        if (slot + FASTIO_SKIP_MOST_ADVANCE < 63) finder->tables[phase] = skips;
        else if (slot < 63) finder->tables[phase] = singles;
        else finder->tables[phase] = has_ended(slot) ? next_dc : nothing;
    }
}

fastio__trail_finder *fastio__trail_finder_make(const fastio__frame *frame,
                                                const uint16_t *const *skips,
                                                fastio__arena *arena) {
    fastio__trail_finder *finder = fastio__allocate(arena, 1, sizeof *finder);
    if (!finder) return NULL;
    finder->frame = frame;
    finder->misses = 0;
    /* A block has at least two bits. */
    const size_t blocks = (size_t)frame->rows * (size_t)frame->columns * (size_t)frame->blocks;
    const size_t bytes = FASTIO_MIN(frame->header->size, FASTIO_TRAIL_MOST_BYTES);
    finder->lane_notes = FASTIO_MIN(blocks, 4 * bytes / LANES) + ROUND_STEPS;
    finder->notes = fastio__allocate(arena, LANES * finder->lane_notes, sizeof *finder->notes);

    const uint16_t *dc[FASTIO_MAX_MCU_BLOCKS], *ac[FASTIO_MAX_MCU_BLOCKS];
    for (int i = 0; i < frame->blocks; i++) {
        const int same_dc = i > 0 && frame->block[i].dc == frame->block[i - 1].dc;
        const int same_ac = i > 0 && frame->block[i].ac == frame->block[i - 1].ac;
        dc[i] = same_dc ? dc[i - 1] : fastio__huffman_singles(frame->block[i].dc, arena);
        ac[i] = same_ac ? ac[i - 1] : fastio__huffman_singles(frame->block[i].ac, arena);
    }
    for (int i = 0; i < frame->blocks; i++)
        make_phases(finder, (size_t)i, skips[i], ac[i], dc[(i + 1) % frame->blocks]);
    return arena->failed ? NULL : finder;
}

/* For a symbol that is missing from the tables. A lane that is bad stays as it is. */
static uint64_t step_slowly(const fastio__trail_finder *finder, const uint8_t *data,
                            uint64_t state) {
    if (is_bad(state)) return state;
    const fastio__frame *frame = finder->frame;
    const size_t phase = phase_of(state), block = phase / PHASES;
    const fastio__huffman *table = has_ended(phase % PHASES)
                                       ? frame->block[(block + 1) % (size_t)frame->blocks].dc
                                       : frame->block[block].ac;
    const fastio__symbol symbol =
        fastio__huffman_symbol(table, fastio__stream_peek(data, bit_of(state)));
    /* An invalid code has no length, but advances like any other. */
    state += finder->moves[phase] + fastio__skip_of(symbol);
    return symbol.length ? state : state - phase_of(state) + BAD_SLOT;
}

FASTIO_INLINE void step(const fastio__trail_finder *finder, uint32_t *notes, const uint8_t *data,
                        uint64_t *state, uint64_t *bits) {
    /* Every step writes the next note, and the last to do so is the one that starts its block. */
    notes[note_of(*state)] = (uint32_t)*state;
    const size_t phase = phase_of(*state);
    const uint64_t entry = finder->tables[phase][*bits >> (64 - FASTIO_SKIP_BITS)];
    if (FASTIO_UNLIKELY(!entry)) {
        *state = step_slowly(finder, data, *state);
        *bits = fastio__stream_peek(data, bit_of(*state));
        return;
    }
    *state += finder->moves[phase] + entry;
    *bits <<= entry >> BIT_SHIFT;
}

/* Spelled out, so that every compiler interleaves the lanes. */
#define EACH_LANE(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5)
#define LOAD(n) uint64_t state##n = states[n];
#define READ(n) uint64_t bits##n = fastio__stream_peek(data, bit_of(state##n));
#define STEP(n) step(finder, notes, data, &state##n, &bits##n);
#define SAVE(n) states[n] = state##n;

static void run_round(const fastio__trail_finder *finder, const uint8_t *data, uint64_t *states) {
    uint32_t *notes = finder->notes;
    EACH_LANE(LOAD)
    for (int steps = 0; steps < ROUND_STEPS; steps += 3) {
        EACH_LANE(READ)
        EACH_LANE(STEP)
        EACH_LANE(STEP)
        EACH_LANE(STEP)
    }
    EACH_LANE(SAVE)
}

typedef struct search {
    fastio__trail_finder *finder;
    size_t blocks;          /* Of an MCU. */
    size_t start, end;      /* The data's bits. */
    uint64_t states[LANES]; /* A lane's notes before the one in its state are final. */
    int has_stopped[LANES];
    size_t head;  /* The lane that is known to be right. */
    size_t right; /* Its first note that is. */
    size_t ahead; /* The next lane's note of its first MCU that the head has not passed. */
    size_t kept;  /* So many notes at the front have become the trail. */
} search;

static size_t first_bit(const search *self, size_t lane) {
    return self->start + lane * (self->end - self->start) / LANES;
}

static size_t first_note(const search *self, size_t lane) {
    return lane * self->finder->lane_notes;
}

/* A lane starts as if an MCU had just ended. */
static void start_lane(search *self, size_t lane, size_t bit) {
    const size_t phase = (self->blocks - 1) * PHASES + 63;
    self->states[lane] = (uint64_t)first_note(self, lane) << NOTE_SHIFT | bit << BIT_SHIFT | phase;
    if (lane == self->head + 1) self->ahead = first_note(self, lane);
}

static void advance(search *self, const uint8_t *data) {
    uint64_t states[LANES];
    /* A lane that has stopped does just what the head does, which harms no note. */
    for (size_t lane = 0; lane < LANES; lane++)
        states[lane] = self->states[self->has_stopped[lane] ? self->head : lane];
    run_round(self->finder, data, states);
    for (size_t lane = self->head; lane < LANES; lane++) {
        if (self->has_stopped[lane]) continue;
        const uint64_t state = self->states[lane] = states[lane];
        /* Padding is a bad code, so a lane within a byte of the end does not start again. */
        self->has_stopped[lane] = bit_of(state) + 8 > self->end ||
                                  note_of(state) + ROUND_STEPS > first_note(self, lane + 1) ||
                                  (is_bad(state) && lane == self->head);
        /* Most likely it was not in step. If the data is bad, the head will come to that. */
        if (is_bad(state) && !self->has_stopped[lane]) start_lane(self, lane, bit_of(state) + 1);
    }
}

/* The note of the last MCU that the head has started. */
static size_t last_mcu(const search *self) {
    const size_t noted = note_of(self->states[self->head]) - self->right;
    return self->right + (noted - 1) / self->blocks * self->blocks;
}

/* Adds the head's notes before `end` to the trail. */
static void keep(search *self, size_t end) {
    uint32_t *notes = self->finder->notes;
    for (size_t note = self->right, to = self->kept; note < end; note++, to++)
        notes[to] = notes[note] >> BIT_SHIFT;
    self->kept += end - self->right;
}

/* Makes the next lane the head, if the two have come to the same MCU. */
static int hand_over(search *self) {
    const size_t next = self->head + 1, bit = bit_of(self->states[self->head]);
    if (next == LANES || bit < first_bit(self, next)) return 0;
    const uint32_t *notes = self->finder->notes;
    const size_t last = last_mcu(self), sought = bit_of(notes[last]);
    const size_t noted = note_of(self->states[next]);
    while (self->ahead < noted && bit_of(notes[self->ahead]) < sought) self->ahead += self->blocks;
    if (self->ahead >= noted || bit_of(notes[self->ahead]) != sought) return 0;
    keep(self, last);
    self->has_stopped[self->head++] = 1;
    self->right = self->ahead;
    self->ahead = first_note(self, next + 1);
    return 1;
}

static int has_missed(const search *self) {
    const size_t bit = bit_of(self->states[self->head]);
    return bit > first_bit(self, self->head + 1) + MOST_BITS_TO_MEET;
}

fastio__trail fastio__trail_find(fastio__trail_finder *finder, const fastio__stream *stream) {
    if (finder->misses == MOST_MISSES) return (fastio__trail){NULL, 0};
    search self = {finder, (size_t)finder->frame->blocks, stream->bit, .end = 8 * stream->size};
    for (size_t lane = 0; lane < LANES; lane++) start_lane(&self, lane, first_bit(&self, lane));
    while (!self.has_stopped[self.head] && !has_missed(&self)) {
        advance(&self, stream->buffer);
        while (hand_over(&self)) continue;
    }
    finder->misses = (self.head ? 0 : finder->misses) + has_missed(&self);
    keep(&self, last_mcu(&self) + 1);
    /* Lanes read past the data, so MCUs that end there are dropped. */
    size_t last = self.kept - 1;
    while (finder->notes[last] > self.end) last -= self.blocks;
    return (fastio__trail){finder->notes, (int32_t)(last / self.blocks)};
}
