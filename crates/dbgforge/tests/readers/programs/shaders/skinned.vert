#version 450
layout(binding = 0) uniform Scene { mat4 lens, eye, body; vec4 shifts[4]; } scene;
layout(location = 0) in vec4 place;
layout(location = 1) in vec3 normal;
layout(location = 0) out vec3 world;
layout(location = 1) out vec3 facing;

void main()
{
    vec4 moved = place + scene.shifts[gl_InstanceIndex];
    mat4 whole = scene.lens * scene.eye * scene.body;
    gl_Position = whole * moved;
    world = (scene.body * moved).xyz;
    mat3 turn = transpose(inverse(mat3(scene.body)));
    facing = turn * normalize(normal);
}
