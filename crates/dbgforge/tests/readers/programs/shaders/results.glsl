// Each of the 16 invocations has 256 floats and 256 integers for its results.
layout(local_size_x = 4, local_size_y = 2) in;
layout(binding = 2) buffer Floats { float floats[]; };
layout(binding = 3) buffer Integers { uint integers[]; };
uint self = gl_WorkGroupID.x * 8 + gl_LocalInvocationIndex;
uint nextFloat = self * 256, nextInteger = self * 256;

void put(float value) { floats[nextFloat++] = value; }
void put(uint value) { integers[nextInteger++] = value; }
void put(int value) { put(uint(value)); }
void put(vec3 value) { put(value.x); put(value.y); put(value.z); }
void put(vec4 value) { put(value.xyz); put(value.w); }
