// Vectors of 16 lanes, which the compiler spreads over one, two or four registers.
//
// The lanes are the same on every processor, every sum has a fixed order, and a multiplication is fused with an
// addition only where the code says so. That is why all instruction sets give the same bits.
#pragma once

#include <string.h>

#include "kernels.h"

enum { LANES = PANEL };

typedef float Floats __attribute__((ext_vector_type(LANES)));
typedef int32_t Ints __attribute__((ext_vector_type(LANES)));
typedef _Float16 Halves __attribute__((ext_vector_type(LANES)));
typedef uint8_t Bytes __attribute__((ext_vector_type(LANES)));

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED(i, count) _Pragma("clang loop unroll(full)") for (int i = 0; i < (count); i++)

// Calls `function(..., count)` with `count`, from 1 to `limit`, as a constant, so that its arrays become registers.
#define WITH_CONSTANT(count, limit, function, ...)                                                                     \
    switch (count) {                                                                                                   \
        CONSTANT_CASE(1, limit, function, __VA_ARGS__)                                                                 \
        CONSTANT_CASE(2, limit, function, __VA_ARGS__)                                                                 \
        CONSTANT_CASE(3, limit, function, __VA_ARGS__)                                                                 \
        CONSTANT_CASE(4, limit, function, __VA_ARGS__)                                                                 \
        CONSTANT_CASE(5, limit, function, __VA_ARGS__)                                                                 \
        CONSTANT_CASE(6, limit, function, __VA_ARGS__)                                                                 \
        CONSTANT_CASE(7, limit, function, __VA_ARGS__)                                                                 \
        CONSTANT_CASE(8, limit, function, __VA_ARGS__)                                                                 \
    }
#define CONSTANT_CASE(n, limit, function, ...)                                                                         \
    case n:                                                                                                            \
        if (n <= limit)                                                                                                \
            function(__VA_ARGS__, n);                                                                                  \
        break;

static const Ints LANE = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

INLINE Ints load_ints(const void *from) {
    Ints values;
    memcpy(&values, from, sizeof values);
    return values;
}

INLINE Floats load(const void *from) { return __builtin_bit_cast(Floats, load_ints(from)); }

INLINE Floats load_halves(const void *from) {
    Halves values;
    memcpy(&values, from, sizeof values);
    return __builtin_convertvector(values, Floats);
}

// Four bytes, in every lane.
INLINE Ints broadcast(const void *from) {
    int32_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

// For the end of a row, where only `count` values are left. The other lanes are 0.
INLINE Floats load_up_to(const float *from, int64_t count) {
    if (count >= LANES)
        return load(from);
    float padded[LANES] = {0};
    memcpy(padded, from, most(count, 0) * sizeof(float));
    return load(padded);
}

INLINE void store(void *to, Floats values) { memcpy(to, &values, sizeof values); }

INLINE void store_up_to(float *to, Floats values, int64_t count) {
    if (count >= LANES)
        store(to, values);
    else
        for (int i = 0; i < count; i++)
            to[i] = values[i];
}

INLINE void store_halves(void *to, Floats values) {
    Halves halves = __builtin_convertvector(values, Halves);
    memcpy(to, &halves, sizeof halves);
}

INLINE void store_low_bytes(void *to, Ints values) {
    Bytes bytes = __builtin_convertvector(values, Bytes);
    memcpy(to, &bytes, sizeof bytes);
}

// Makes the compiler load from `memory` again. Left alone, it would rather run out of registers than load twice.
INLINE void forget_loads(const void *memory) { __asm__ volatile("" : : "r"(memory) : "memory"); }

// Into the second-level cache. The address need not be valid.
INLINE void prefetch(uintptr_t address) { __builtin_prefetch((const void *)address, 0, 2); }

INLINE Ints bits_of(Floats values) { return __builtin_bit_cast(Ints, values); }
INLINE Floats from_bits(Ints bits) { return __builtin_bit_cast(Floats, bits); }
INLINE Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }
INLINE Floats fused(Floats a, Floats b, Floats addend) { return __builtin_elementwise_fma(a, b, addend); }

// These keep a NaN in `values`, so that damaged weights show in the logits.
INLINE Floats at_least(Floats values, Floats low) { return low > values ? low : values; }
INLINE Floats at_most(Floats values, Floats high) { return high < values ? high : values; }
INLINE Floats clamp(Floats values, float low, float high) { return at_most(at_least(values, low), high); }

// Each lane changes places with the one whose index differs in the bit `distance`.
#define EXCHANGED(v, distance)                                                                                         \
    __builtin_shufflevector(v, v, 0 ^ distance, 1 ^ distance, 2 ^ distance, 3 ^ distance, 4 ^ distance, 5 ^ distance,  \
                            6 ^ distance, 7 ^ distance, 8 ^ distance, 9 ^ distance, 10 ^ distance, 11 ^ distance,      \
                            12 ^ distance, 13 ^ distance, 14 ^ distance, 15 ^ distance)

INLINE float sum_of(Floats v) {
    v += EXCHANGED(v, 8);
    v += EXCHANGED(v, 4);
    v += EXCHANGED(v, 2);
    return v[0] + v[1];
}

INLINE float largest_of(Floats v) {
    v = at_least(v, EXCHANGED(v, 8));
    v = at_least(v, EXCHANGED(v, 4));
    v = at_least(v, EXCHANGED(v, 2));
    return v[0] > v[1] ? v[0] : v[1];
}

// Adding this to a small number rounds it to the nearest whole one, which is left in the low bits.
static const float ROUNDER = 0x1.8p23f;

INLINE Ints nearest(Floats values) { return bits_of(values + ROUNDER) - bits_of(ROUNDER); }

// e to the x, within 3 parts in 10 million. x is held within 60 of 0, which keeps slow subnormal numbers away.
INLINE Floats exponential(Floats x) {
    x = clamp(x, -60, 60);
    Floats shifted = fused(x, 1.44269504f, ROUNDER), twos = shifted - ROUNDER;
    Floats rest = fused(twos, 1.90465430e-9f, fused(twos, -0.693147182f, x)); // ln 2, in two parts
    Floats series = 1.f / 720;
    const float taylor[] = {1.f / 120, 1.f / 24, 1.f / 6, 1.f / 2, 1, 1};
    UNROLLED(i, 6)
        series = fused(series, rest, taylor[i]);
    return series * from_bits((bits_of(shifted) + 127) << 23);
}

// Waking other threads takes longer than a very small job does.
INLINE void run_tasks(Threads threads, bool worth_sharing, Task *task, int64_t count, void *job) {
    (worth_sharing && count > 1 ? threads.run : run_in_turn)(threads.pool, task, count, job);
}
