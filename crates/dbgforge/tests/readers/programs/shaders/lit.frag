#version 450
#extension GL_GOOGLE_include_directive : require
#include "lighting.glsl"

struct Light { vec3 place; float range; };
layout(binding = 0) uniform sampler2D albedo;
layout(binding = 1) uniform Scene { Light lights[8]; int count; } scene;
layout(location = 0) in vec2 uv;
layout(location = 1) in vec3 world;
layout(location = 0) out vec4 colour;

void main()
{
    vec4 texel = texture(albedo, uv);
    if (texel.a < 0.5)
        discard;
    float unused = texel.r * 3.0;
    float light = 0.0;
    for (int index = 0; index < scene.count; index++) {
        float away = length(scene.lights[index].place - world);
        light += attenuate(away, scene.lights[index].range);
    }
#line 100 "generated.glsl"
    colour = vec4(texel.rgb * light, texel.a);
}
