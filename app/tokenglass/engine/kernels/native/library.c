// What the library exports: the operators for ONNX Runtime, and a few functions that library.py calls.
// Nothing changes once it is loaded and a node is made, so any number of sessions and runs may use it at once.
#include <stdlib.h>

#include "operators.h"

#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        OrtStatus *status = call;                                                                                      \
        if (status)                                                                                                    \
            return status;                                                                                             \
    } while (0)

typedef struct {
    OrtCustomOp base;
    const Operator *kind;
} CustomOp;

typedef struct {
    const Operator *kind;
    int64_t attributes[MOST_ATTRIBUTES];
    float scale;
} Node;

static const OrtApi *_Atomic api;

// A virtual machine takes microseconds to say what its processor has, so it is asked once.
static const Kernels *best_kernels(void) {
    static const Kernels *_Atomic best;
    return best ? best : (best = supported_kernels(0));
}

static OrtStatus *refusal(const char *message) { return api->CreateStatus(ORT_INVALID_ARGUMENT, message); }

static const Operator *kind_of(const OrtCustomOp *op) { return ((const CustomOp *)op)->kind; }

static size_t count_inputs(const Operator *kind) {
    size_t count = 0;
    while (kind->types[count])
        count++;
    return count;
}

static OrtStatus *make_node(const OrtCustomOp *op, const OrtApi *, const OrtKernelInfo *info, void **made) {
    Node node = {.kind = kind_of(op)};
    for (int i = 0; node.kind->attributes[i]; i++)
        TRY(api->KernelInfoGetAttribute_int64(info, node.kind->attributes[i], &node.attributes[i]));
    if (node.kind->scaled)
        TRY(api->KernelInfoGetAttribute_float(info, "scale", &node.scale));
    if (node.kind->written) {
        int constant = 0;
        const OrtValue *value;
        TRY(api->KernelInfoGetConstantInput_tensor(info, node.kind->written, &constant, &value));
        if (constant)
            return refusal("The cache is a constant, which cannot be written.");
    }
    if (!(*made = malloc(sizeof node)))
        return refusal("There is not enough memory.");
    *(Node *)*made = node;
    return NULL;
}

static OrtStatus *read_input(OrtKernelContext *context, size_t index, int wanted_type, Tensor *tensor) {
    const OrtValue *value;
    TRY(api->KernelContext_GetInput(context, index, &value));
    if (!value)
        return NULL;
    int type;
    size_t rank;
    TRY(api->GetTensorElementTypeAndShapeDataReference(value, &type, &tensor->shape, &rank));
    if (type != wanted_type)
        return refusal("An input has the wrong type.");
    tensor->rank = rank;
    return api->GetTensorMutableData(value, &tensor->data);
}

// With 0 batches each thread takes neighbouring tasks, and then helps the others. It returns no failure of its own.
static void run_on_pool(void *context, Task *task, size_t count, void *job) {
    api->KernelContext_ParallelFor(context, task, count, 0, job);
}

static OrtStatus *run_node(void *made, OrtKernelContext *context) {
    const Node *node = made;
    Call call = {best_kernels(), node->attributes, node->scale, .threads = {run_on_pool, context}, .context = context};
    size_t given;
    TRY(api->KernelContext_GetInputCount(context, &given));
    for (size_t i = 0; i < MOST_INPUTS; i++) {
        call.inputs[i].rank = -1;
        if (i < given)
            TRY(read_input(context, i, node->kind->types[i], &call.inputs[i]));
    }
    const char *fault = node->kind->run(&call);
    return fault ? refusal(fault) : NULL;
}

float *make_output(const Call *call, int64_t tokens, int64_t width) {
    OrtValue *value = NULL;
    void *data = NULL;
    bool failed = api->KernelContext_GetOutput(call->context, 0, (int64_t[]){1, tokens, width}, 3, &value) || !value ||
                  api->GetTensorMutableData(value, &data);
    return failed ? NULL : data;
}

static const char *name(const OrtCustomOp *op) { return kind_of(op)->name; }
static const char *on_the_cpu(const OrtCustomOp *) { return NULL; }
static size_t input_count(const OrtCustomOp *op) { return count_inputs(kind_of(op)); }
static int input_type(const OrtCustomOp *op, size_t index) { return kind_of(op)->types[index]; }
static int is_optional(const OrtCustomOp *op, size_t index) { return index >= kind_of(op)->required; }
static size_t output_count(const OrtCustomOp *) { return 1; }
static int output_type(const OrtCustomOp *, size_t) { return ORT_FLOAT; }
static int as_usual(const OrtCustomOp *, size_t) { return 0; }

#define CALLBACKS                                                                                                      \
    {.version = ORT_CUSTOM_OP_VERSION,                                                                                 \
     .GetName = name,                                                                                                  \
     .GetExecutionProviderType = on_the_cpu,                                                                           \
     .GetInputType = input_type,                                                                                       \
     .GetInputTypeCount = input_count,                                                                                 \
     .GetOutputType = output_type,                                                                                     \
     .GetOutputTypeCount = output_count,                                                                               \
     .KernelDestroy = free,                                                                                            \
     .GetInputCharacteristic = is_optional,                                                                            \
     .GetOutputCharacteristic = as_usual,                                                                              \
     .GetInputMemoryType = as_usual,                                                                                   \
     .CreateKernelV2 = make_node,                                                                                      \
     .KernelComputeV2 = run_node}

static const CustomOp CUSTOM_OPS[] = {{CALLBACKS, &PRODUCT}, {CALLBACKS, &ATTENTION}, {CALLBACKS, &MIX}};

EXPORT OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base) {
    // A domain must outlive its sessions, so all share one. If two threads both make it, either will do.
    static OrtCustomOpDomain *_Atomic shared;
    if (!base->GetApi(ORT_API_VERSION))
        return base->GetApi(1)->CreateStatus(ORT_INVALID_ARGUMENT, "This ONNX Runtime is too old.");
    api = base->GetApi(ORT_API_VERSION);
    if (!best_kernels())
        return refusal("There are no kernels for this processor.");
    if (!shared) {
        OrtCustomOpDomain *domain;
        TRY(api->CreateCustomOpDomain("tokenglass", &domain));
        for (size_t i = 0; i < sizeof CUSTOM_OPS / sizeof *CUSTOM_OPS; i++)
            TRY(api->CustomOpDomain_Add(domain, &CUSTOM_OPS[i].base));
        shared = domain;
    }
    return api->AddCustomOpDomain(options, shared);
}

// Null if this processor has none that will do. The functions below may then not be called.
EXPORT const char *tokenglass_instruction_set(void) { return best_kernels() ? best_kernels()->name : NULL; }

EXPORT uint64_t tokenglass_trial(int problems) {
    return trial_digest(best_kernels(), problems, (Threads){run_in_turn, NULL});
}

// 0 if there can be no such matrix.
EXPORT int64_t tokenglass_packed_bytes(const Matrix *matrix) {
    return is_sound_matrix(matrix) ? packed_bytes(matrix) : 0;
}

EXPORT void tokenglass_pack(const Matrix *matrix, int half, const uint8_t *codes, const void *scales, bool narrow,
                            uint8_t *packed) {
    best_kernels()->pack(matrix, half, codes, scales, narrow, packed);
}

EXPORT void tokenglass_widen(const Widening *widening, const char *from, char *to) {
    best_kernels()->widen_cache(widening, from, to);
}
