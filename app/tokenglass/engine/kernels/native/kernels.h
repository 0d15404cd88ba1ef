// The kernels, apart from ONNX Runtime. They trust their arguments, which operators.c checks.
// docs/kernels.md describes the arithmetic and the layouts.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

enum {
    PANEL = 16, // Outputs whose weights are packed together.
    LINE = 64,  // Bytes that hold four for each output of a panel.
    BLOCK = 32, // Inputs that share a scale, in a matrix that is quantised in blocks.
    TILE = 32,  // Positions whose keys and values lie together in the cache.
    LARGEST_GROUP = 64,
    LARGEST_HEAD = 1024,
};

typedef enum { ROWS_8, BLOCKS_8, BLOCKS_4, FORMATS } Format;
typedef enum { IDENTITY, SILU, GELU, GELU_TANH, ACTIVATIONS } Activation;

// A quantised matrix. One that is `gated` is a pair of this size: a gate, and the matrix that it multiplies.
typedef struct {
    int64_t format, inputs, outputs, gated;
} Matrix;

// result = activation(vectors x matrix + bias). With a gate, that is multiplied by (vectors x second + second_bias).
typedef struct {
    Matrix matrix;
    int64_t tokens, activation;
    int64_t group; // Inputs are mixed in groups of this size, which is a power of two.
    const uint8_t *packed;
    const float *vectors;            // [tokens, inputs]
    const float *factors;            // [inputs] or null. They multiply the inputs first.
    const float *across;             // [groups, groups], for ROWS_8. It mixes the groups with each other.
    const float *bias, *second_bias; // [outputs] or null
    float *result;                   // [tokens, outputs]
} Product;

// Causal attention for the tokens at positions from `start` on. It writes their keys and values into the cache.
typedef struct {
    int64_t tokens, start, heads, kv_heads, head_size;
    int64_t window; // A token sees this many positions, its own included. 0 is no limit.
    int64_t pairs;  // How many pairs of each query and key the rotary encoding turns.
    int64_t layer, layers;
    float scale;
    const float *qkv;       // [tokens, heads + 2 * kv_heads, head_size]
    const float *cos, *sin; // [positions, pairs]
    uint16_t *cache;        // fp16 [tiles, layers, kv_heads, 2, TILE * head_size]
    float *result;          // [tokens, heads, head_size]
} Attention;

// fp16 values to copy as fp32, in runs of `shape[3]`, which is a multiple of 16. Strides are in bytes.
typedef struct {
    int64_t shape[4], from_strides[3], to_strides[3];
} Widening;

typedef void Task(void *job, size_t index);

// `run` calls the task once for each index below `count`, in any order and on any threads, and waits for them all.
typedef struct {
    void (*run)(void *pool, Task *task, size_t count, void *job);
    void *pool;
} Threads;

// The kernels for one instruction set. Those that return false could not get memory to work in.
typedef struct {
    const char *name;
    // `half` is 1 for the second matrix of a gated pair, and otherwise 0. The scales are fp16 if `narrow`, or fp32.
    void (*pack)(const Matrix *matrix, int half, const uint8_t *codes, const void *scales, bool narrow,
                 uint8_t *packed);
    bool (*multiply)(const Product *product, Threads threads);
    bool (*attend)(const Attention *attention, Threads threads);
    void (*mix)(const float *values, int64_t count, int64_t group, float *result);
    void (*widen_cache)(const Widening *widening, const char *from, char *to);
} Kernels;

// What this processor can run, fastest first. It is null past the last.
const Kernels *supported_kernels(int rank);

// A digest of the results of so many made-up problems. Every instruction set must give the same.
uint64_t trial_digest(const Kernels *kernels, int problems, Threads threads);

void run_in_turn(void *pool, Task *task, size_t count, void *job);

static inline int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t most(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t pieces(int64_t size, int64_t piece) { return (size + piece - 1) / piece; }

static inline int64_t block_bits(const Matrix *matrix) { return matrix->format == BLOCKS_4 ? 4 : 8; }

// packing.h says what a panel holds.
static inline int64_t panel_bytes(const Matrix *matrix) {
    int64_t blocks = pieces(matrix->inputs, BLOCK);
    if (matrix->format == ROWS_8)
        return LINE * (2 + pieces(matrix->inputs, 4));
    return LINE * (1 + pieces(blocks, 2) + blocks * block_bits(matrix));
}

// A packed matrix has two halves with so many panels each: a gate and its partner, or the earlier and later outputs.
static inline int64_t panels_in_half(const Matrix *matrix) {
    return pieces(matrix->outputs, matrix->gated ? PANEL : 2 * PANEL);
}

static inline int64_t half_bytes(const Matrix *matrix) { return panels_in_half(matrix) * panel_bytes(matrix); }
static inline int64_t packed_bytes(const Matrix *matrix) { return 2 * half_bytes(matrix); }
