// The quantised product. Each token is rounded alone, and each output is summed by one task in a fixed order, so a
// token's result does not depend on the other tokens of its pass, or on the threads.
//
// A task takes one panel from each half of the matrix, because a core reads two streams from memory faster than one.
#pragma once

#include <stdlib.h>

#include "packing.h"
#include "rounding.h"

enum { JUST_AHEAD = 1024 }; // Bytes. Further than this, the processor's own prefetcher stops helping.

typedef struct {
    const Product *product;
    int64_t stride;       // From one token to the next, in the arrays below.
    RoundedBlock *blocks; // For the formats in blocks.
    float *mixed, *steps; // These and `codes` are for ROWS_8.
    uint8_t *codes;
} ProductJob;

// One run through a task's two panels, for as many tokens as fit in the registers.
typedef struct {
    const uint8_t *panels[2];
    int64_t index;        // Of the panels in their halves.
    int64_t first;        // The first token.
    int64_t ahead, speed; // The place in each half that is being fetched from memory, and its advance for each line.
} Sweep;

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

// Scales one token's sums, and applies the biases, the activation and the gate.
INLINE void finish(const Product *p, const Sweep *sweep, int64_t token, const Floats *sums) {
    const Matrix *m = &p->matrix;
    float *result = p->result + token * m->outputs;
    Floats gate = 0;
    UNROLLED(half, 2) {
        int64_t output = (sweep->index + (m->gated ? 0 : half * panels_in_half(m))) * PANEL, left = m->outputs - output;
        const float *bias = m->gated && half ? p->second_bias : p->bias;
        if (left <= 0)
            return;
        Floats values = sums[half] * load(sweep->panels[half]);
        if (bias)
            values += load_up_to(bias + output, left);
        values = m->gated && half ? gate * values : activate(values, p->activation);
        if (m->gated && !half)
            gate = values;
        else
            store_up_to(result + output, values, left);
    }
}

INLINE void sweep_rows(const ProductJob *job, Sweep sweep, Floats results[][2], const int tokens) {
    const int64_t stride = job->stride, lines = pieces(job->product->matrix.inputs, 4);
    const uint8_t *codes = job->codes + sweep.first * stride;
    Ints sums[ROW_TOKENS_AT_ONCE][2];
    UNROLLED(t, tokens)
        UNROLLED(half, 2)
            sums[t][half] = load_ints(sweep.panels[half] + LINE);
    _Pragma("clang loop unroll_count(2)") for (int64_t line = 0; line < lines; line++, sweep.ahead += sweep.speed) {
        UNROLLED(half, 2) {
            prefetch((uintptr_t)sweep.panels[half] + sweep.ahead);
            Ints weights = load_ints(sweep.panels[half] + (2 + line) * LINE);
            UNROLLED(t, tokens)
                sums[t][half] = dot_rows(sums[t][half], weights, broadcast(codes + t * stride + 4 * line));
        }
    }
    UNROLLED(t, tokens)
        UNROLLED(half, 2)
            results[t][half] = to_floats(sums[t][half]) * job->steps[sweep.first + t];
}

INLINE Ints low_nibbles(Ints bytes) { return bytes & 0x0F0F0F0F; }
INLINE Ints high_nibbles(Ints bytes) { return bytes >> 4 & 0x0F0F0F0F; }

// One block of a panel, times the same block of each token.
INLINE void dot_block(const uint8_t *lines, const RoundedBlock *blocks, int64_t stride, Ints *dots, const int bits,
                      const int tokens) {
    UNROLLED(t, tokens)
        dots[t] = 0;
    if (bits == 4) {
        UNROLLED(line, 4)
            UNROLLED(high, 2) {
                Ints bytes = load_ints(lines + line * LINE), weights = high ? high_nibbles(bytes) : low_nibbles(bytes);
                UNROLLED(t, tokens)
                    dots[t] = dot_nibbles(dots[t], weights, broadcast(blocks[t * stride].codes + 8 * line + 4 * high));
            }
        UNROLLED(t, tokens)
            dots[t] = widen(dots[t]);
        return;
    }
    // Without WHOLE_BYTES a code of 8 bits is taken as two of 4: AVX2 would saturate, and NEON takes it for signed.
    UNROLLED(high, WHOLE_BYTES ? 1 : 2) {
        Ints sums[BLOCK_TOKENS_AT_ONCE] = {0};
        forget_loads(lines);
        UNROLLED(line, 8) {
            Ints bytes = load_ints(lines + line * LINE);
            Ints weights = WHOLE_BYTES ? bytes : high ? high_nibbles(bytes) : low_nibbles(bytes);
            UNROLLED(t, tokens)
                sums[t] = dot_nibbles(sums[t], weights, broadcast(blocks[t * stride].codes + 4 * line));
        }
        UNROLLED(t, tokens)
            dots[t] += widen(sums[t]) << 4 * high;
    }
}

INLINE void sweep_blocks(const ProductJob *job, Sweep sweep, Floats sums[][2], const int bits, const int tokens) {
    const int64_t blocks = job->stride, apart = sweep.panels[1] - sweep.panels[0];
    const RoundedBlock *inputs = job->blocks + sweep.first * blocks;
    UNROLLED(t, tokens)
        sums[t][0] = sums[t][1] = 0;
    for (int64_t block = 0; block < blocks; block++, inputs++) {
        // Not unrolled, so that the sums stay in memory and leave the registers to the dot products.
        _Pragma("clang loop unroll(disable)") for (int half = 0; half < 2; half++) {
            const uint8_t *panel = sweep.panels[0] + half * apart;
            forget_loads(inputs);
            UNROLLED(line, bits + 1)
                prefetch((uintptr_t)panel + sweep.ahead + line * sweep.speed);
            Ints dots[BLOCK_TOKENS_AT_ONCE];
            dot_block(panel + codes_of_block(block, bits), inputs, blocks, dots, bits, tokens);
            Floats scales = load_halves(panel + scales_of_block(block, bits));
            UNROLLED(t, tokens) {
                const RoundedBlock *input = inputs + t * blocks;
                sums[t][half] = fused(to_floats(dots[t] + input->offset), scales * input->step, sums[t][half]);
            }
        }
        sweep.ahead += bits * sweep.speed + sweep.speed / 2;
    }
}

static void multiply_panels(void *shared, size_t index) {
    const ProductJob *job = shared;
    const Product *p = job->product;
    int64_t format = p->matrix.format, size = panel_bytes(&p->matrix);
    int64_t at_once = format == ROWS_8 ? ROW_TOKENS_AT_ONCE : BLOCK_TOKENS_AT_ONCE, sweeps = pieces(p->tokens, at_once);
    const uint8_t *panel = p->packed + index * size;
    // One sweep fetches just ahead of itself. Several share the fetching of the next task's panels.
    Sweep sweep = {
        {panel, panel + half_bytes(&p->matrix)}, index, 0, sweeps == 1 ? JUST_AHEAD : size, pieces(LINE, sweeps)};
    for (; sweep.first < p->tokens; sweep.first += at_once, sweep.ahead += size / sweeps) {
        int64_t tokens = least(at_once, p->tokens - sweep.first);
        Floats sums[ROW_TOKENS_AT_ONCE + BLOCK_TOKENS_AT_ONCE][2];
        if (format == ROWS_8) {
            WITH_CONSTANT(tokens, ROW_TOKENS_AT_ONCE, sweep_rows, job, sweep, sums)
        } else if (format == BLOCKS_4) {
            WITH_CONSTANT(tokens, BLOCK_TOKENS_AT_ONCE, sweep_blocks, job, sweep, sums, 4)
        } else {
            WITH_CONSTANT(tokens, BLOCK_TOKENS_AT_ONCE, sweep_blocks, job, sweep, sums, 8)
        }
        for (int t = 0; t < tokens; t++)
            finish(p, &sweep, sweep.first + t, sums[t]);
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
    run_tasks(threads, true, multiply_panels, panels_in_half(&p->matrix), &job);
    free(memory);
    return true;
}
