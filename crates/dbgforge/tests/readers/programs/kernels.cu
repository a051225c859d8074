#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))

struct Pair { int low; float high; };
__device__ int counter = 3;

__device__ inline __attribute__((always_inline)) float square(float value)
{
    return value * value;
}

extern "C" __global__ void scale(float *out, const float *in, int count)
{
    int index = __nvvm_read_ptx_sreg_tid_x();
    float total = 0;
    for (int step = 0; step < count; step++)
        total += square(in[index + step]);
    out[index] = total;
}

extern "C" __global__ void shift(Pair *pairs, int by)
{
    __shared__ int tile[32];
    const int limit = 7;
    int index = __nvvm_read_ptx_sreg_tid_x();
    tile[index] = pairs[index].low + by;
    __nvvm_bar_sync(0);
    pairs[index].low = tile[31 - index] + limit + counter;
}
