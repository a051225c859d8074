struct Pair { int low; float high; };
__device__ int counter = 3;
__constant__ float weights[4];

template <class T> __device__ T twice(T value) { T result = value + value; return result; }
__device__ __forceinline__ float square(float value) { return value * value; }
__device__ __noinline__ Pair flipped(Pair pair, bool flips) { if (flips) pair.low = -pair.low; return pair; }

extern "C" __global__ void scale(float *out, const float *in, int count, Pair by)
{
    __shared__ float tile[32];
    int index = threadIdx.x;
    double total = 0;
    short narrow = count;
    int local[4] = {1, 2, 3, 4};
    tile[index] = in[index];
    __syncthreads();
    for (int step = 0; step < count; step++)
        total += square(tile[(index + step) & 31]) * weights[step & 3] + local[step & 3];
    out[index] = twice(total) + counter + flipped(by, index < count).low + narrow;
}

int main() { scale<<<1, 1>>>(nullptr, nullptr, 0, Pair{}); }
