// Mixes a token's inputs as the converter mixed the weights, and rounds them to 8 bits.
#pragma once

#include "dots.h"

typedef struct {
    int8_t codes[BLOCK];
    float step;
    int32_t offset; // It takes the weights' zero point out of the block's dot product.
} RoundedBlock;

#define BUTTERFLY(v, distance) fused(v, (LANE & distance) != 0 ? (Floats) - 1 : (Floats)1, EXCHANGED(v, distance))

// The Hadamard transform of each `group` neighbours in `count` vectors. It lengthens them by the root of `group`.
INLINE void hadamard(Floats *v, int64_t group, const int count) {
    UNROLLED(i, count) {
        if (group > 1)
            v[i] = BUTTERFLY(v[i], 1);
        if (group > 2)
            v[i] = BUTTERFLY(v[i], 2);
        if (group > 4)
            v[i] = BUTTERFLY(v[i], 4);
        if (group > 8)
            v[i] = BUTTERFLY(v[i], 8);
    }
    UNROLLED(stage, 2)
        UNROLLED(i, count) {
            int partner = i + (1 << stage);
            if (group > LANES << stage && !(i & 1 << stage) && partner < count) {
                Floats sum = v[i] + v[partner], difference = v[i] - v[partner];
                v[i] = sum, v[partner] = difference;
            }
        }
}

INLINE float inverse_root(int64_t group) { return 1 / __builtin_sqrtf((float)group); }

static void mix(const float *values, int64_t count, int64_t group, float *result) {
    enum { VECTORS = LARGEST_GROUP / LANES };
    for (int64_t at = 0; at < count; at += LARGEST_GROUP) {
        Floats v[VECTORS];
        UNROLLED(i, VECTORS)
            v[i] = load_up_to(values + at + i * LANES, count - at - i * LANES);
        hadamard(v, group, VECTORS);
        UNROLLED(i, VECTORS)
            store_up_to(result + at + i * LANES, v[i] * inverse_root(group), count - at - i * LANES);
    }
}

INLINE Floats balanced_inputs(const Product *p, int64_t token, int64_t at) {
    int64_t left = p->matrix.inputs - at;
    Floats values = load_up_to(p->vectors + token * p->matrix.inputs + at, left);
    return p->factors ? values * load_up_to(p->factors + at, left) : values;
}

INLINE Ints row_codes(Floats levels) { return nearest(clamp(levels, -128, 127)) + INPUT_ZERO; }

// Mixes the groups with each other, `count` vectors of a group at a time, and rounds the result.
INLINE void round_across(const Product *p, const float *mixed, float per_step, uint8_t *codes, const int count) {
    int64_t group = count * LANES, groups = p->matrix.inputs / group;
    for (int64_t to = 0; to < groups; to++) {
        Floats sums[LARGEST_GROUP / LANES] = {0};
        for (int64_t from = 0; from < groups; from++)
            UNROLLED(i, count)
                sums[i] = fused(load(mixed + from * group + i * LANES), p->across[to * groups + from], sums[i]);
        UNROLLED(i, count)
            store_low_bytes(codes + to * group + i * LANES, row_codes(sums[i] * per_step));
    }
}

// The same for groups that are smaller than a vector, which only a model of an unusual width has.
static void round_across_singly(const Product *p, const float *mixed, float per_step, uint8_t *codes) {
    int64_t group = p->group, groups = p->matrix.inputs / group;
    for (int64_t at = 0; at < p->matrix.inputs; at++) {
        float sum = 0;
        for (int64_t from = 0; from < groups; from++)
            sum = __builtin_fmaf(mixed[from * group + at % group], p->across[at / group * groups + from], sum);
        codes[at] = (uint8_t)row_codes(sum * per_step)[0];
    }
}

// One step serves the whole token: the length of its inputs. `mixed` and `codes` are padded to LARGEST_GROUP.
static float round_row(const Product *p, int64_t token, float *mixed, uint8_t *codes) {
    enum { VECTORS = LARGEST_GROUP / LANES };
    int64_t inputs = p->matrix.inputs;
    Floats squares = 0;
    for (int64_t at = 0; at < inputs; at += LARGEST_GROUP) {
        Floats v[VECTORS];
        UNROLLED(i, VECTORS) {
            v[i] = balanced_inputs(p, token, at + i * LANES);
            squares = fused(v[i], v[i], squares);
        }
        hadamard(v, p->group, VECTORS);
        UNROLLED(i, VECTORS)
            store(mixed + at + i * LANES, v[i]);
    }
    float step = __builtin_sqrtf(sum_of(squares)), per_step = step > 0 ? inverse_root(p->group) / step : 0;
    if (p->group < LANES)
        round_across_singly(p, mixed, per_step, codes);
    else
        WITH_CONSTANT(p->group / LANES, VECTORS, round_across, p, mixed, per_step, codes)
    memset(codes + inputs, INPUT_ZERO, -inputs & 3);
    return step;
}

// Each block has a step of its own, which takes its largest input to 127.
static void round_blocks(const Product *p, int64_t token, RoundedBlock *block) {
    int32_t zero_point = 1 << (block_bits(&p->matrix) - 1);
    float shrink = inverse_root(p->group) / 127;
    for (int64_t at = 0; at < p->matrix.inputs; at += BLOCK, block++) {
        Floats v[2] = {balanced_inputs(p, token, at), balanced_inputs(p, token, at + LANES)};
        hadamard(v, p->group, 2);
        // Sizes are compared as integers, among which a NaN is the largest.
        Ints sizes = __builtin_elementwise_max(bits_of(v[0]) & INT32_MAX, bits_of(v[1]) & INT32_MAX);
        float largest = __builtin_bit_cast(float, __builtin_reduce_max(sizes));
        float per_step = largest > 1e-30f ? 127 / largest : 0;
        Ints codes[2] = {nearest(v[0] * per_step), nearest(v[1] * per_step)};
        UNROLLED(i, 2)
            store_low_bytes(block->codes + i * LANES, codes[i]);
        block->step = largest * shrink;
        block->offset = -zero_point * __builtin_reduce_add(codes[0] + codes[1]);
    }
}
