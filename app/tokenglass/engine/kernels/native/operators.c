// The operators. Each checks every attribute, shape and position before a kernel sees it.
#include "operators.h"

// These keep every product of sizes far within 64 bits, and the integer sums of a row within 32.
enum { MOST_TOKENS = 1 << 20, MOST_COLUMNS = 1 << 16, MOST_ROWS = 1 << 24, MOST_HEADS = 1 << 12, ANY = -1 };

static const char NO_MEMORY[] = "There is not enough memory.";

#define REQUIRE(condition, message)                                                                                    \
    if (!(condition))                                                                                                  \
    return message

#define HAS_SHAPE(tensor, ...)                                                                                         \
    has_shape(tensor, (const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

static bool has_shape(Tensor tensor, const int64_t *shape, int64_t rank) {
    bool same = tensor.rank == rank;
    for (int64_t axis = 0; same && axis < rank; axis++)
        same = shape[axis] == ANY || shape[axis] == tensor.shape[axis];
    return same;
}

static bool is_absent(Tensor tensor) { return tensor.rank < 0; }
static bool within(int64_t value, int64_t low, int64_t high) { return low <= value && value <= high; }
static bool holds_tokens(Tensor t, int64_t width) { return HAS_SHAPE(t, 1, ANY, width) && t.shape[1] <= MOST_TOKENS; }

static bool is_group_of(int64_t group, int64_t width, int64_t largest) {
    return within(group, 1, largest) && !(group & (group - 1)) && width % group == 0;
}

bool is_sound_matrix(const Matrix *m) {
    return within(m->format, 0, FORMATS - 1) && within(m->inputs, 1, MOST_COLUMNS) &&
           within(m->outputs, 1, MOST_ROWS) && within(m->gated, 0, 1);
}

static const char *run_product(const Call *call) {
    const int64_t *given = call->attributes;
    Product p = {.matrix = {given[0], given[1], given[2], given[3]}, .group = given[4], .activation = given[5]};
    int64_t offset = given[6], inputs = p.matrix.inputs, outputs = p.matrix.outputs;
    Tensor vectors = call->inputs[0], weights = call->inputs[1], factors = call->inputs[2], across = call->inputs[3];
    Tensor bias = call->inputs[4], second_bias = call->inputs[5];
    bool rows = p.matrix.format == ROWS_8;

    REQUIRE(is_sound_matrix(&p.matrix), "The matrix has an unknown format or an impossible size.");
    REQUIRE(within(p.activation, 0, ACTIVATIONS - 1), "The activation is unknown.");
    REQUIRE(is_group_of(p.group, inputs, rows ? LARGEST_GROUP : BLOCK), "The group does not fit the inputs.");
    REQUIRE(holds_tokens(vectors, inputs), "The vectors do not fit the matrix.");
    REQUIRE(HAS_SHAPE(weights, ANY) && within(offset, 0, weights.shape[0] - packed_bytes(&p.matrix)),
            "The matrix lies outside the weights.");
    REQUIRE(is_absent(factors) || HAS_SHAPE(factors, inputs), "The factors do not fit the inputs.");
    REQUIRE(rows ? HAS_SHAPE(across, inputs / p.group, inputs / p.group) : is_absent(across),
            "The mixer does not fit the groups.");
    REQUIRE(is_absent(bias) || HAS_SHAPE(bias, outputs), "The bias does not fit the outputs.");
    REQUIRE(is_absent(second_bias) || (p.matrix.gated && HAS_SHAPE(second_bias, outputs)),
            "The second bias does not fit the outputs.");

    p.tokens = vectors.shape[1];
    p.packed = (const uint8_t *)weights.data + offset;
    p.vectors = vectors.data, p.factors = factors.data, p.across = across.data;
    p.bias = bias.data, p.second_bias = second_bias.data;
    p.result = make_output(call, p.tokens, outputs);
    return (p.result || !p.tokens) && call->kernels->multiply(&p, call->threads) ? NULL : NO_MEMORY;
}

static const char *run_attention(const Call *call) {
    const int64_t *given = call->attributes;
    Attention a = {.heads = given[0], .kv_heads = given[1], .head_size = given[2], .window = given[3]};
    a.layer = given[4], a.scale = call->scale;
    Tensor qkv = call->inputs[0], cache = call->inputs[1], last = call->inputs[2];
    Tensor cos = call->inputs[3], sin = call->inputs[4];

    REQUIRE(within(a.heads, 1, MOST_HEADS) && within(a.kv_heads, 1, a.heads) && a.heads % a.kv_heads == 0,
            "The heads cannot share the key and value heads equally.");
    REQUIRE(within(a.head_size, 16, LARGEST_HEAD) && a.head_size % 16 == 0,
            "The head size must be a multiple of 16, up to 1,024.");
    REQUIRE(a.window >= 0, "The window is negative.");
    REQUIRE(holds_tokens(qkv, (a.heads + 2 * a.kv_heads) * a.head_size), "The queries do not fit the heads.");
    REQUIRE(HAS_SHAPE(cache, ANY, ANY, a.kv_heads, 2, TILE * a.head_size), "The cache does not fit the heads.");
    REQUIRE(within(a.layer, 0, cache.shape[1] - 1), "The layer is outside the cache.");
    REQUIRE(HAS_SHAPE(last, 1), "The last position must be one number.");
    int64_t end = (int64_t)*(const int32_t *)last.data + 1;
    a.tokens = qkv.shape[1], a.start = end - a.tokens, a.layers = cache.shape[1];
    REQUIRE(a.start >= 0 && pieces(end, TILE) <= cache.shape[0], "The positions are outside the cache.");
    if (!is_absent(cos) || !is_absent(sin)) {
        REQUIRE(HAS_SHAPE(cos, ANY, ANY) && HAS_SHAPE(sin, cos.shape[0], cos.shape[1]) &&
                    cos.shape[1] <= a.head_size / 2,
                "The rotary tables do not fit the heads.");
        REQUIRE(end <= cos.shape[0], "The positions are outside the rotary tables.");
        a.pairs = cos.shape[1];
    }

    a.qkv = qkv.data, a.cache = cache.data, a.cos = cos.data, a.sin = sin.data;
    a.result = make_output(call, a.tokens, a.heads * a.head_size);
    return (a.result || !a.tokens) && call->kernels->attend(&a, call->threads) ? NULL : NO_MEMORY;
}

static const char *run_mix(const Call *call) {
    Tensor vectors = call->inputs[0];
    int64_t width = call->attributes[0], group = call->attributes[1];
    REQUIRE(within(width, 1, MOST_COLUMNS) && holds_tokens(vectors, width), "The vectors have another width.");
    REQUIRE(is_group_of(group, width, LARGEST_GROUP), "The group does not fit the inputs.");
    int64_t tokens = vectors.shape[1];
    float *result = make_output(call, tokens, width);
    REQUIRE(result || !tokens, NO_MEMORY);
    call->kernels->mix(vectors.data, tokens * width, group, result);
    return NULL;
}

const Operator PRODUCT = {
    .name = "Product",
    .types = {ORT_FLOAT, ORT_UINT8, ORT_FLOAT, ORT_FLOAT, ORT_FLOAT, ORT_FLOAT},
    .required = 2,
    .attributes = {"format", "inputs", "outputs", "gated", "group", "activation", "offset"},
    .run = run_product,
};

const Operator ATTENTION = {
    .name = "Attention",
    .types = {ORT_FLOAT, ORT_FLOAT16, ORT_INT32, ORT_FLOAT, ORT_FLOAT},
    .required = 3,
    .written = 1,
    .attributes = {"heads", "kv_heads", "head_size", "window", "layer"},
    .scaled = true,
    .run = run_attention,
};

const Operator MIX = {
    .name = "Mix",
    .types = {ORT_FLOAT},
    .required = 1,
    .attributes = {"inputs", "group"},
    .run = run_mix,
};
