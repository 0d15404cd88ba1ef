// What an operator is to library.c, which presents it to ONNX Runtime.
#pragma once

#include "kernels.h"
#include "onnxruntime.h"

enum { MOST_INPUTS = 6, MOST_ATTRIBUTES = 7 };

// An input. One that was left out has rank -1.
typedef struct {
    void *data;
    const int64_t *shape;
    int64_t rank;
} Tensor;

// One run of one node.
typedef struct {
    const Kernels *kernels;
    const int64_t *attributes;
    float scale;
    Tensor inputs[MOST_INPUTS];
    Threads threads;
    OrtKernelContext *context;
} Call;

typedef struct {
    const char *name;
    int types[MOST_INPUTS + 1]; // Of the inputs, up to a 0.
    size_t required;            // The inputs after so many may be left out.
    size_t written;             // The input that is changed in place, unless this is 0.
    const char *attributes[MOST_ATTRIBUTES + 1];
    bool scaled;                          // Whether it also has the attribute "scale", which is not a whole number.
    const char *(*run)(const Call *call); // Returns what is wrong, or null.
} Operator;

extern const Operator PRODUCT, ATTENTION, MIX;

// The node's output, [1, tokens, width]. It is null if there is no memory for it, and may be if it is empty.
float *make_output(const Call *call, int64_t tokens, int64_t width);

bool is_sound_matrix(const Matrix *matrix);
