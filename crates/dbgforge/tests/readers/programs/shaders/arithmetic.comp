#version 450
#include "results.glsl"
layout(binding = 0) buffer Given { vec4 given[]; };
layout(binding = 1) uniform Matrices { mat4 square; mat2x3 tall; };

void main()
{
    vec4 a = given[self], b = given[self + 16];
    float x = a.x, y = b.y, unit = x / 2, positive = abs(y) + 0.1;
    put(a * b + a / b - -a); put(mod(a, b)); put(a.wzyx * x); put(a[self % 4]);
    put(vec4(round(x), trunc(x), floor(x), ceil(x))); put(vec4(fract(x), sign(x), radians(x), degrees(x)));
    put(vec3(sin(x), cos(x), tan(unit))); put(vec4(asin(unit), acos(unit), atan(x), atan(x, y)));
    put(vec3(sinh(x), cosh(x), tanh(x))); put(vec3(asinh(x), acosh(1 + positive), atanh(unit)));
    put(vec4(pow(positive, x), exp(x), log(positive), exp2(x))); put(vec3(log2(positive), sqrt(positive), inversesqrt(positive)));
    put(vec4(min(x, y), max(x, y), clamp(x, -1, 0.5), fma(x, y, unit))); put(mix(a, b, unit)); put(mix(a, b, lessThan(a, b)));
    put(step(a, b)); put(smoothstep(-1, 1.5, a));
    put(vec4(length(a), distance(a, b), dot(a, b), length(x))); put(cross(a.xyz, b.xyz)); put(normalize(a));
    put(faceforward(a, b, a.yzwx)); put(reflect(a, b)); put(refract(normalize(a), normalize(b), 1.2));
    float whole; int exponent;
    put(modf(x, whole)); put(whole); put(frexp(y, exponent)); put(exponent); put(ldexp(x, exponent));

    mat4 m = square + outerProduct(a, b);
    put(m * a); put(a * m); put((m * square)[1]); put(transpose(m)[2]); put(determinant(m)); put(inverse(square)[self % 4]);
    put(inverse(mat3(square))[1]); put(determinant(mat2(m))); put(tall * a.xy); put(vec3(a.xyz * tall, x));
    put((tall * transpose(tall))[2]); put(matrixCompMult(m, square * y)[3]);

    int i = int(x * 1000), j = int(y * 10) | 1;
    uint u = floatBitsToUint(x), v = uint(positive * 10);
    put(i + j * i - -j); put(i / j); put(abs(i) % abs(j)); put(u / v); put(u % v); put(i >> 3); put(u >> v % 32); put(u << 5);
    put(~u & v ^ u | 64); put(sign(i)); put(min(i, j)); put(max(u, v)); put(clamp(i, -500, 300)); put(clamp(v, 4, 9));
    put(bitCount(u)); put(bitfieldReverse(u)); put(findLSB(v & 6)); put(findMSB(v & 6)); put(findMSB(i));
    put(bitfieldExtract(u, 3, int(v % 9))); put(bitfieldExtract(i, 2, 7)); put(bitfieldInsert(u, v, 4, int(self)));
    uint over; int high, low;
    put(uaddCarry(u, u * v, over)); put(over); put(usubBorrow(u, u * v, over)); put(over);
    umulExtended(u, ~v, over, u); put(over); imulExtended(i << 16, j << 20 | 5, high, low); put(high); put(low); u = floatBitsToUint(x);
    put(float(i)); put(float(v)); put(uintBitsToFloat(u ^ 0x80000000u));
    put(packUnorm4x8(a)); put(packSnorm4x8(a)); put(packUnorm2x16(a.xy)); put(packSnorm2x16(a.xy));
    put(unpackUnorm4x8(u)); put(unpackSnorm4x8(u)); put(vec4(unpackUnorm2x16(u), unpackSnorm2x16(u)));
    put(vec3(unpackHalf2x16(packHalf2x16(a.xy)), 0));
    put(int(x <= y) + 2 * int(i > j) + 4 * int(u >= v) + 8 * int(any(greaterThan(a, b))) + 16 * int(all(lessThan(a, vec4(1)))));
    put(int(isnan(uintBitsToFloat(u | 0x7f800001u))) + 2 * int(isinf(uintBitsToFloat(u & 0x80000000u | 0x7f800000u))) + 4 * int(!(x != y) ^^ i == j));
}
