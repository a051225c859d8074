static float square(float value) { return value * value; }

kernel void scale(global float *out, global const float *in, int count)
{
    int index = __builtin_amdgcn_workitem_id_x();
    float total = 0;
    for (int step = 0; step < count; step++)
        total += square(in[index + step]);
    out[index] = total;
}

kernel void fill(global int *out) { *out = 3; }
