// The quantised product. Each token is rounded alone, and each output is summed by one task in a fixed order, so a
// token's result does not depend on the other tokens of its pass, or on the threads.
#pragma once

#include <stdlib.h>

#include "packing.h"
#include "rounding.h"

typedef struct {
    const Product *product;
    int64_t stride;       // From one token to the next, in the arrays below.
    RoundedBlock *blocks; // For the formats in blocks.
    float *mixed, *steps; // These and `codes` are for ROWS_8.
    uint8_t *codes;
} ProductJob;

// While a panel is multiplied, the next is fetched from memory. Each sweep over the panel fetches its share.
typedef struct {
    uintptr_t address, step;
} Lookahead;

INLINE void fetch_line(Lookahead *ahead) {
    prefetch(ahead->address);
    ahead->address += ahead->step;
}

// The normal distribution's tail beyond |x|, by formula 7.1.26 of Abramowitz and Stegun.
INLINE Floats normal_tail(Floats x) {
    Floats t = 1 / fused(__builtin_elementwise_abs(x), 0.3275911f * 0.70710678f, 1), series = 1.061405429f;
    const float terms[] = {-1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f};
    UNROLLED(i, 4)
        series = fused(series, t, terms[i]);
    return 0.5f * series * t * exponential(-0.5f * x * x);
}

INLINE Floats activate(Floats x, int64_t activation) {
    if (activation == IDENTITY)
        return x;
    if (activation == GELU) {
        Floats tail = normal_tail(x);
        return x * (x < 0 ? tail : 1 - tail);
    }
    // (1 + tanh(u)) / 2 is the sigmoid of 2u.
    Floats argument = activation == SILU ? x : x * fused(x * x, 0.0713548163f, 1.59576912f);
    return x / (1 + exponential(-argument));
}

// Scales one token's sums for a panel, and applies the biases, the activation and the gate.
static void finish(const Product *p, int64_t panel, int64_t token, const Floats *sums) {
    const Matrix *m = &p->matrix;
    const uint8_t *scales = p->packed + panel * panel_bytes(m);
    float *result = p->result + token * m->outputs;
    Floats gate = 0;
    UNROLLED(half, 2) {
        int64_t output = m->gated ? panel * LANES : panel * PANEL + half * LANES, left = m->outputs - output;
        const float *bias = m->gated && half ? p->second_bias : p->bias;
        Floats values = sums[half] * load(scales + half * LINE);
        if (bias)
            values += load_up_to(bias + output, left);
        values = m->gated && half ? gate * values : activate(values, p->activation);
        if (m->gated && !half)
            gate = values;
        else
            store_up_to(result + output, values, left);
    }
}

INLINE void sweep_rows(const ProductJob *job, int64_t panel, int64_t first, Lookahead ahead, const int tokens) {
    const Product *p = job->product;
    const uint8_t *lines = p->packed + panel * panel_bytes(&p->matrix) + LINE_PAIR;
    const uint8_t *codes = job->codes + first * job->stride;
    Ints sums[ROW_TOKENS_AT_ONCE][2];
    UNROLLED(t, tokens)
        UNROLLED(half, 2)
            sums[t][half] = load_ints(lines + half * LINE);
    for (int64_t input = 0; input < p->matrix.inputs; input += 4) {
        lines += LINE_PAIR;
        UNROLLED(half, 2) {
            fetch_line(&ahead);
            Ints weights = load_ints(lines + half * LINE);
            UNROLLED(t, tokens)
                sums[t][half] = dot_rows(sums[t][half], weights, broadcast(codes + t * job->stride + input));
        }
    }
    UNROLLED(t, tokens) {
        float step = job->steps[first + t];
        finish(p, panel, first + t, (Floats[]){to_floats(sums[t][0]) * step, to_floats(sums[t][1]) * step});
    }
}

INLINE Ints low_nibbles(Ints bytes) { return bytes & 0x0F0F0F0F; }
INLINE Ints high_nibbles(Ints bytes) { return bytes >> 4 & 0x0F0F0F0F; }

// One block of half a panel, times the same block of each token.
INLINE void dot_block(const uint8_t *lines, const RoundedBlock *blocks, int64_t stride, Ints *dots, const int bits,
                      const int tokens) {
    UNROLLED(t, tokens)
        dots[t] = 0;
    if (bits == 4) {
        UNROLLED(line, 4)
            UNROLLED(high, 2) {
                Ints bytes = load_ints(lines + line * LINE_PAIR),
                     weights = high ? high_nibbles(bytes) : low_nibbles(bytes);
                UNROLLED(t, tokens)
                    dots[t] = dot_nibbles(dots[t], weights, broadcast(blocks[t * stride].codes + 8 * line + 4 * high));
            }
        UNROLLED(t, tokens)
            dots[t] = widen(dots[t]);
        return;
    }
    // A code of 8 bits is taken as two of 4, because AVX2 would saturate on whole bytes.
    UNROLLED(high, 2) {
        Ints sums[BLOCK_TOKENS_AT_ONCE] = {0};
        UNROLLED(line, 8) {
            Ints bytes = load_ints(lines + line * LINE_PAIR), weights = high ? high_nibbles(bytes) : low_nibbles(bytes);
            UNROLLED(t, tokens)
                sums[t] = dot_nibbles(sums[t], weights, broadcast(blocks[t * stride].codes + 4 * line));
        }
        UNROLLED(t, tokens)
            dots[t] += widen(sums[t]) << 4 * high;
    }
}

INLINE void sweep_blocks(const ProductJob *job, int64_t panel, int64_t first, Lookahead ahead, const int bits,
                         const int tokens) {
    const Product *p = job->product;
    const uint8_t *scales = p->packed + panel * panel_bytes(&p->matrix) + LINE_PAIR;
    const int64_t stride = job->stride;
    const RoundedBlock *blocks = job->blocks + first * stride, *end = blocks + stride;
    Floats sums[BLOCK_TOKENS_AT_ONCE][2];
    UNROLLED(t, tokens)
        sums[t][0] = sums[t][1] = 0;
    for (; blocks < end; blocks++, scales += LINE + bits * LINE_PAIR) {
        fetch_line(&ahead);
        _Pragma("clang loop unroll(disable)") for (int half = 0; half < 2; half++) {
            UNROLLED(line, bits)
                fetch_line(&ahead);
            Ints dots[BLOCK_TOKENS_AT_ONCE];
            dot_block(scales + LINE + half * LINE, blocks, stride, dots, bits, tokens);
            Floats scale = load_halves(scales + half * LINE / 2);
            UNROLLED(t, tokens) {
                const RoundedBlock *block = blocks + t * stride;
                sums[t][half] = fused(to_floats(dots[t] + block->offset), scale * block->step, sums[t][half]);
            }
        }
    }
    UNROLLED(t, tokens)
        finish(p, panel, first + t, sums[t]);
}

static void multiply_panel(void *shared, size_t panel) {
    const ProductJob *job = shared;
    const Product *p = job->product;
    int64_t format = p->matrix.format, size = panel_bytes(&p->matrix);
    int64_t at_once = format == ROWS_8 ? ROW_TOKENS_AT_ONCE : BLOCK_TOKENS_AT_ONCE, sweeps = pieces(p->tokens, at_once);
    Lookahead ahead = {(uintptr_t)p->packed + (panel + 1) * size, pieces(CACHE_LINE, sweeps)};
    if (sweeps == 1)
        ahead.address += 2048 - size;
    for (int64_t first = 0; first < p->tokens; first += at_once, ahead.address += size / sweeps) {
        int64_t tokens = least(at_once, p->tokens - first);
        if (format == ROWS_8) {
            WITH_CONSTANT(tokens, ROW_TOKENS_AT_ONCE, sweep_rows, job, panel, first, ahead)
        } else if (format == BLOCKS_4) {
            WITH_CONSTANT(tokens, BLOCK_TOKENS_AT_ONCE, sweep_blocks, job, panel, first, ahead, 4)
        } else {
            WITH_CONSTANT(tokens, BLOCK_TOKENS_AT_ONCE, sweep_blocks, job, panel, first, ahead, 8)
        }
    }
}

static void round_token(void *shared, size_t token) {
    const ProductJob *job = shared;
    int64_t at = token * job->stride;
    if (job->product->matrix.format == ROWS_8)
        job->steps[token] = round_row(job->product, token, job->mixed + at, job->codes + at);
    else
        round_blocks(job->product, token, job->blocks + at);
}

static bool multiply(const Product *p, Threads threads) {
    if (!p->tokens)
        return true;
    bool rows = p->matrix.format == ROWS_8;
    int64_t inputs = p->matrix.inputs;
    ProductJob job = {.product = p};
    job.stride = rows ? pieces(inputs, LARGEST_GROUP) * LARGEST_GROUP : pieces(inputs, BLOCK);
    int64_t count = p->tokens * job.stride;
    void *memory = malloc(rows ? (count + p->tokens) * sizeof(float) + count : count * sizeof(RoundedBlock));
    if (!memory)
        return false;
    if (rows) {
        job.mixed = memory;
        job.steps = job.mixed + count;
        job.codes = (uint8_t *)(job.steps + p->tokens);
    } else {
        job.blocks = memory;
    }
    run_tasks(threads, true, round_token, p->tokens, &job);
    run_tasks(threads, true, multiply_panel, panel_count(&p->matrix), &job);
    free(memory);
    return true;
}
