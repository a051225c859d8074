#version 450
#include "results.glsl"
struct Item { float weight; vec3 place; mat2 turn; vec2 pair[2]; };
layout(binding = 0, std430) buffer Packed { vec3 first; float tucked; layout(row_major) mat2x3 rows; mat3 columns; Item items[]; } tight;
layout(binding = 1, std140) uniform Padded {
    float spread[5]; Item items[3]; layout(row_major) mat3x4 rows[2]; layout(offset = 512) int late; bool flag;
} padded;
layout(push_constant) uniform Pushed { float scale; vec4 colours[3]; mat2 turn; } pushed;

void put(Item item)
{
    put(item.weight); put(item.place); put(vec4(item.turn)); put(vec4(item.pair[0], item.pair[1]));
}

void main()
{
    put(tight.first); put(tight.tucked); put(tight.rows[self % 2]); put(tight.rows[1][self % 3]); put(tight.columns * tight.first);
    put(tight.items[self]); put(tight.items[self].pair[self % 2].y); put(tight.items.length());
    put(padded.spread[self % 5]); put(padded.items[self % 3]); put(padded.rows[self % 2][self % 3]); put(padded.rows[1] * tight.first);
    put(padded.late); put(int(padded.flag));
    put(pushed.colours[self % 3] * pushed.scale); put(vec4(pushed.turn));
    tight.items[20 + self] = padded.items[self % 3];
    tight.items[20 + self].turn[1][self % 2] = 7;
    put(tight.items[20 + self]);
}
