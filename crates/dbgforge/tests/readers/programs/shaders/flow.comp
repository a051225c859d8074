#version 450
#include "results.glsl"
layout(binding = 0) buffer Given { float given[]; };
layout(binding = 1) uniform Limits { float limit; };
layout(constant_id = 3) const int STEPS = 2;
layout(constant_id = 4) const float SCALE = 1.5;
shared float tile[8];
shared uint total, largest, claimed;

struct Body { vec3 place; bool isHeavy; float masses[6]; };
float squares[STEPS + 1];

int collatz(uint n, inout uint peak)
{
    for (int steps = 0; steps < 50; steps++) {
        if (n == 1)
            return steps;
        n = n % 2 == 0 ? n / 2 : 3 * n + 1;
        peak = max(peak, n);
    }
    return -1;
}

Body grown(Body body, float by)
{
    body.masses[self % STEPS] += by;
    body.isHeavy = body.isHeavy || by > 0 && given[self + 1] < limit;
    return body;
}

void main()
{
    uint peak = 0;
    put(collatz(self + 20, peak)); put(peak);
    Body body;
    body.place = vec3(given[self]); body.isHeavy = self == 3;
    for (int index = 0; index <= STEPS; index++)
        squares[index] = body.masses[index] = given[self + index] * SCALE;
    body = grown(grown(body, given[self]), 0.25);
    int index = 0;
    do {
        if (body.masses[index] < -1) continue;
        if (body.masses[index] > 2) break;
        put(body.masses[index]);
    } while (++index < body.masses.length());
    put(squares[self % STEPS] * squares[STEPS]); put(index); put(int(body.isHeavy));
    switch (self % 5) {
    case 0: body.place.x = 1;
    case 3: body.place[self % 3] += 2; break;
    case 4: break;
    default: body.place.zy = body.place.xy * 3;
    }
    put(body.place);

    if (gl_LocalInvocationIndex == 0)
        total = largest = claimed = 0;
    tile[gl_LocalInvocationIndex] = given[self];
    barrier();
    atomicAdd(total, self); atomicMax(largest, peak); atomicCompSwap(claimed, 0, 9); atomicCompSwap(claimed, 1, 4);
    atomicOr(integers[4095], 1 << self); atomicXor(integers[4094], peak); atomicAdd(integers[4093], self);
    barrier();
    put(tile[7 - gl_LocalInvocationIndex]); put(total); put(largest); put(claimed);
    put(gl_GlobalInvocationID.x + 100 * gl_GlobalInvocationID.y + 1000 * gl_NumWorkGroups.x + 10000 * gl_WorkGroupSize.y);
}
