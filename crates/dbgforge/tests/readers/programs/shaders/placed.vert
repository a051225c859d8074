#version 450
// LLVM's last scheduler orders this differently if its variables are marked.
layout(binding = 0) uniform Scene { mat4 lens, eye, body; vec4 shifts[4]; } scene;
layout(location = 0) in vec4 place;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec3 along;
layout(location = 3) in vec3 tint;
layout(location = 4) in vec2 mapping;
layout(location = 0) out vec3 world;
layout(location = 1) out vec3 facing;
layout(location = 2) out vec3 side;
layout(location = 3) out vec3 shade;
layout(location = 4) out vec2 uv;

void main()
{
    vec4 moved = place + scene.shifts[gl_InstanceIndex];
    gl_Position = scene.lens * scene.eye * scene.body * moved;
    uv = mapping;
    world = (scene.body * moved).xyz;
    mat3 turn = transpose(inverse(mat3(scene.body)));
    facing = turn * normalize(normal);
    side = turn * normalize(along);
    shade = tint;
}
