#version 450
// Numbers of 16 and 64 bits.
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_16bit_storage : require
#include "results.glsl"
layout(binding = 0) buffer Words { uint words[]; };
layout(binding = 0) buffer Reals { float reals[]; };
layout(binding = 0) buffer Longs { uint64_t longs[]; };
layout(binding = 0) buffer Shorts { int16_t shorts[]; };
layout(binding = 1) uniform Uniforms { int64_t offset; };
struct Mixed { uint16_t low; int64_t wide; u16vec2 pair; };
layout(binding = 0) buffer Structures { Mixed mixed[]; };

void putLong(uint64_t value) { uvec2 halves = unpackUint2x32(value); put(halves.x); put(halves.y); }
// The second float has the digits that the first lacks.
void putDouble(double value) { put(float(value)); put(float((value - double(float(value))) * 1e6lf)); }

void main() {
    uint64_t big = longs[self], other = longs[self + 20];
    int64_t signed = int64_t(big);
    putLong(big + other + offset); putLong(big * other); putLong(big / (other >> 37)); putLong(big % 1000003ul);
    putLong(uint64_t(signed >> (self + 30))); putLong(big << self); putLong(uint64_t(abs(signed) / -77l));
    putLong(min(big, other)); putLong(uint64_t(max(signed, int64_t(other)))); putLong(uint64_t(sign(signed)));
    putLong(uint64_t(int64_t(int(words[self])))); putLong(big < other ? ~big : big ^ other);

    int16_t narrow = shorts[2 * self], next = shorts[2 * self + 1];
    put(int(narrow * next)); put(int(narrow + next)); put(int(narrow >> 3s)); put(uint(uint16_t(narrow) >> 3us));
    put(int(narrow / 7s)); put(int(clamp(narrow, -900s, 12000s))); put(uint(uint16_t(big)));
    put(packUint2x16(u16vec2(next, narrow)));
    Mixed own = mixed[self];
    put(uint(own.low)); putLong(uint64_t(own.wide)); put(uint(own.pair.y));

    dvec3 fine = dvec3(reals[self], reals[self + 1], reals[self + 2]) / 3.0lf;
    putDouble(fine.x * fine.y + fine.z); putDouble(sqrt(abs(fine.x))); putDouble(dot(fine, fine)); putDouble(length(fine));
    putDouble(floor(fine.x * 1e9lf)); putDouble(mix(fine.x, fine.y, 0.3lf)); putDouble(determinant(dmat2(fine.xy, fine.zx)));
    putDouble(double(signed)); putDouble(double(words[self]));
    putLong(uint64_t(int64_t(fine.y * 1e12lf))); putLong(doubleBitsToUint64(double(reals[self])));

    // These are exact in 16 bits, so the direction of rounding does not count.
    f16vec2 coarse = f16vec2(floor(vec2(reals[self], reals[self + 1]) * 8.0) / 8.0);
    put(float(coarse.x * coarse.y)); put(float(coarse.x - coarse.y)); put(float(max(coarse.x, 0.25hf)));
    put(float(dot(coarse, coarse.yx))); put(float(fract(coarse.x))); put(float(sign(coarse.y))); put(int(coarse.x * 8.0hf));
    put(packFloat2x16(coarse)); putDouble(double(coarse.x)); put(float(float16_t(narrow >> 8s)));
}
