// The little of ONNX Runtime's C interface that the operators use. Its wheel has no header.
//
// The interface is a table of functions that only ever grows at its end, so each is declared by its place there.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct OrtStatus OrtStatus; // Null means success.
typedef struct OrtValue OrtValue;
typedef struct OrtKernelInfo OrtKernelInfo;
typedef struct OrtKernelContext OrtKernelContext;
typedef struct OrtSessionOptions OrtSessionOptions;
typedef struct OrtCustomOpDomain OrtCustomOpDomain;
typedef struct OrtCustomOp OrtCustomOp;

enum { ORT_API_VERSION = 24, ORT_CUSTOM_OP_VERSION = 16, ORT_INVALID_ARGUMENT = 2 };
enum { ORT_FLOAT = 1, ORT_UINT8 = 2, ORT_INT32 = 6, ORT_FLOAT16 = 10 };

#define AT(place, name, ...)                                                                                           \
    struct {                                                                                                           \
        void *before_##name[place];                                                                                    \
        OrtStatus *(*name)(__VA_ARGS__);                                                                               \
    }

typedef union {
    OrtStatus *(*CreateStatus)(int code, const char *message);
    AT(26, CreateCustomOpDomain, const char *name, OrtCustomOpDomain **domain);
    AT(27, CustomOpDomain_Add, OrtCustomOpDomain *domain, const OrtCustomOp *op);
    AT(28, AddCustomOpDomain, OrtSessionOptions *options, OrtCustomOpDomain *domain);
    AT(51, GetTensorMutableData, const OrtValue *value, void **data);
    AT(85, KernelInfoGetAttribute_float, const OrtKernelInfo *info, const char *name, float *value);
    AT(86, KernelInfoGetAttribute_int64, const OrtKernelInfo *info, const char *name, int64_t *value);
    AT(88, KernelContext_GetInputCount, const OrtKernelContext *context, size_t *count);
    AT(90, KernelContext_GetInput, const OrtKernelContext *context, size_t index, const OrtValue **value);
    AT(91, KernelContext_GetOutput, OrtKernelContext *context, size_t index, const int64_t *shape, size_t rank,
       OrtValue **value);
    AT(249, KernelInfoGetConstantInput_tensor, const OrtKernelInfo *info, size_t index, int *is_constant,
       const OrtValue **value);
    AT(274, KernelContext_ParallelFor, const OrtKernelContext *context, void (*task)(void *, size_t), size_t count,
       size_t batches, void *job);
    AT(414, GetTensorElementTypeAndShapeDataReference, const OrtValue *value, int *type, const int64_t **shape,
       size_t *rank);
} OrtApi;

typedef struct {
    const OrtApi *(*GetApi)(uint32_t version);
} OrtApiBase;

struct OrtCustomOp {
    uint32_t version;
    void *CreateKernel;
    const char *(*GetName)(const OrtCustomOp *op);
    const char *(*GetExecutionProviderType)(const OrtCustomOp *op);
    int (*GetInputType)(const OrtCustomOp *op, size_t index);
    size_t (*GetInputTypeCount)(const OrtCustomOp *op);
    int (*GetOutputType)(const OrtCustomOp *op, size_t index);
    size_t (*GetOutputTypeCount)(const OrtCustomOp *op);
    void *KernelCompute;
    void (*KernelDestroy)(void *kernel);
    int (*GetInputCharacteristic)(const OrtCustomOp *op, size_t index); // 0 is required, and 1 optional.
    int (*GetOutputCharacteristic)(const OrtCustomOp *op, size_t index);
    int (*GetInputMemoryType)(const OrtCustomOp *op, size_t index);
    void *variadic[4];
    OrtStatus *(*CreateKernelV2)(const OrtCustomOp *op, const OrtApi *api, const OrtKernelInfo *info, void **kernel);
    OrtStatus *(*KernelComputeV2)(void *kernel, OrtKernelContext *context);
    void *later_versions[7];
};
