// Runs the kernels on made-up problems of awkward sizes. Every buffer is exactly as large as its problem says, so a
// memory checker sees any stray access.
#include <stdlib.h>

#include "kernels.h"

enum { MOST_BUFFERS = 16 };

typedef struct {
    uint64_t random, digest;
    void *buffers[MOST_BUFFERS];
    int count;
} Trial;

static int64_t below(Trial *trial, int64_t limit) {
    trial->random = trial->random * 6364136223846793005u + 1442695040888963407u;
    return (trial->random >> 33) % limit;
}

static void *zeros(Trial *trial, int64_t size) {
    void *buffer = calloc(most(size, 1), 1);
    if (!buffer)
        abort(); // These are a few kilobytes. Python would not get much further either.
    return trial->buffers[trial->count++] = buffer;
}

static float *floats(Trial *trial, int64_t count, float reach) {
    float *values = zeros(trial, count * sizeof(float));
    for (int64_t i = 0; i < count; i++)
        values[i] = (below(trial, 2001) - 1000) * (reach / 1000);
    return values;
}

// Either sign, and sizes from 1/16 to 1.
static uint16_t *halves(Trial *trial, int64_t count) {
    uint16_t *values = zeros(trial, count * sizeof(uint16_t));
    for (int64_t i = 0; i < count; i++) {
        int64_t bits = below(trial, 0x2000);
        values[i] = (bits & 1) << 15 | (0x2C00 + (bits >> 1));
    }
    return values;
}

static void record(Trial *trial, const void *result, int64_t size) {
    for (int64_t i = 0; i < size; i++)
        trial->digest = (trial->digest ^ ((const uint8_t *)result)[i]) * 1099511628211u;
}

static void pack_any(Trial *trial, const Kernels *kernels, const Matrix *m, int half, uint8_t *packed) {
    bool rows = m->format == ROWS_8, narrow = !rows && below(trial, 2);
    int64_t scales = m->outputs * (rows ? 1 : pieces(m->inputs, BLOCK));
    int64_t size = rows ? m->inputs * m->outputs : scales * BLOCK * block_bits(m) / 8;
    uint8_t *codes = zeros(trial, size);
    for (int64_t i = 0; i < size; i++) // In ROWS_8 the sum of two neighbours must be within 128.
        codes[i] = rows ? below(trial, 129) - 64 : below(trial, 256);
    const void *values = narrow ? (void *)halves(trial, scales) : floats(trial, scales, 0.001f);
    kernels->pack(m, half, codes, values, narrow, packed);
}

static void try_product(Trial *trial, const Kernels *kernels, Format format, Threads threads) {
    Product p = {.matrix.format = format};
    p.group = (format == ROWS_8 ? LARGEST_GROUP : BLOCK) >> (below(trial, 2) ? 0 : below(trial, 6));
    int64_t groups = 1 + below(trial, 7), inputs = p.matrix.inputs = groups * p.group;
    int64_t outputs = p.matrix.outputs = 1 + below(trial, 80);
    p.matrix.gated = below(trial, 2);
    p.tokens = 1 + below(trial, 19);
    p.activation = below(trial, ACTIVATIONS);
    uint8_t *packed = zeros(trial, packed_bytes(&p.matrix));
    for (int half = 0; half <= p.matrix.gated; half++)
        pack_any(trial, kernels, &p.matrix, half, packed);
    p.packed = packed;
    p.vectors = floats(trial, p.tokens * inputs, 0.1f);
    p.factors = below(trial, 2) ? floats(trial, inputs, 2) : NULL;
    p.across = floats(trial, groups * groups, 400);
    p.bias = below(trial, 2) ? floats(trial, outputs, 1) : NULL;
    p.second_bias = below(trial, 2) ? floats(trial, outputs, 1) : NULL;
    p.result = zeros(trial, p.tokens * outputs * sizeof(float));
    kernels->multiply(&p, threads);
    record(trial, p.result, p.tokens * outputs * sizeof(float));

    float *mixed = zeros(trial, inputs * sizeof(float));
    kernels->mix(p.vectors, inputs, p.group, mixed);
    record(trial, mixed, inputs * sizeof(float));
}

static void try_attention(Trial *trial, const Kernels *kernels, Threads threads) {
    Attention a = {.scale = 0.25f};
    a.tokens = 1 + below(trial, 14);
    a.start = below(trial, 600);
    a.kv_heads = 1 + below(trial, 2);
    a.heads = a.kv_heads * (1 + below(trial, 5));
    a.head_size = 16 * (1 + below(trial, 5));
    a.window = below(trial, 2) ? 1 + below(trial, 300) : 0;
    a.pairs = below(trial, a.head_size / 2 + 1);
    a.layers = 1 + below(trial, 2);
    a.layer = below(trial, a.layers);
    int64_t end = a.start + a.tokens, results = a.tokens * a.heads * a.head_size;
    a.qkv = floats(trial, a.tokens * (a.heads + 2 * a.kv_heads) * a.head_size, 3);
    a.cos = floats(trial, end * a.pairs, 1);
    a.sin = floats(trial, end * a.pairs, 1);
    a.cache = halves(trial, pieces(end, TILE) * a.layers * a.kv_heads * 2 * TILE * a.head_size);
    a.result = zeros(trial, results * sizeof(float));
    kernels->attend(&a, threads);
    record(trial, a.result, results * sizeof(float));
}

uint64_t trial_digest(const Kernels *kernels, int problems, Threads threads) {
    Trial trial = {.random = 1};
    for (int problem = 0; problem < problems; problem++) {
        int kind = problem % (FORMATS + 1);
        if (kind == FORMATS)
            try_attention(&trial, kernels, threads);
        else
            try_product(&trial, kernels, kind, threads);
        while (trial.count)
            free(trial.buffers[--trial.count]);
    }
    return trial.digest;
}
