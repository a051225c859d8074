#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, struct Stream *);
extern "C" int __hipPopCallConfiguration(dim3 *, dim3 *, unsigned long *, struct Stream **);

struct Pair { int low; float high; };
__device__ int counter = 3;
__device__ inline float square(float value) { float result = value * value; return result; }
__device__ __attribute__((noinline)) long pick(const int *from, long index, Pair pair) {
    int copy[8];
    for (int at = 0; at < 8; at++) copy[at] = from[at] + pair.low;
    return copy[index & 7] + index;
}

__global__ void scale(float *out, float factor, int count) {
    __attribute__((shared)) float tile[64];
    int index = __builtin_amdgcn_workitem_id_x();
    int local[4] = {count, 2, 3, 4};
    double total = 0;
    tile[index] = out[index];
    for (int step = 0; step < count; step++) total += square(tile[(index + step) & 63]) + local[step & 3];
    out[index] = total * factor + pick(local, counter, Pair{count, factor});
}

int host() { return 1; }
