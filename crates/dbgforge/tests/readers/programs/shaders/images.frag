#version 450
layout(binding = 0) uniform samplerCubeArray skies;
layout(binding = 1) uniform sampler2DArrayShadow shadows;
layout(binding = 2) uniform texture2D pictures[4];
layout(binding = 3) uniform sampler filtering;
layout(binding = 4, r32ui) uniform uimage2D counts;
layout(binding = 5) uniform sampler2DMS samples;
layout(location = 0) centroid in vec4 place;
layout(location = 1) flat in int chosen;
layout(location = 0) out vec4 colour;

void main()
{
    colour = textureLod(skies, place, 2.0) * texture(shadows, place);
    colour += textureOffset(sampler2D(pictures[2], filtering), place.xy, ivec2(1, -1), 0.5);
    colour += textureGrad(sampler2D(pictures[1], filtering), place.xy, dFdx(place.zw), dFdyFine(place.zw));
    colour += textureGather(sampler2D(pictures[0], filtering), place.xy, 1);
    colour += texelFetch(samples, ivec2(gl_FragCoord.xy), chosen) / textureSize(skies, 0).z;
    imageStore(counts, ivec2(chosen), uvec4(imageAtomicAdd(counts, ivec2(0), 1)));
    gl_FragDepth = gl_FrontFacing ? fwidth(place.x) : 1.0;
}
