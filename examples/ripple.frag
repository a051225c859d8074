#version 450
layout(binding = 0) uniform sampler2D picture;
layout(push_constant) uniform Frame { float time; };
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;

float wave(float distance)
{
    return 0.02 * sin(40.0 * distance - time);
}

void main()
{
    vec2 away = uv - 0.5;
    vec4 texel = texture(picture, uv + normalize(away) * wave(length(away)));
    if (texel.a < 0.1)
        discard;
    colour = vec4(pow(texel.rgb, vec3(2.2)), 1.0);
}
