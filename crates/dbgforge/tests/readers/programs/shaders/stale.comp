#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer Results { int r[]; };

void main()
{
    int self = int(gl_LocalInvocationIndex), given = r[self], z = given - self;
    int moved = 2, chosen = 1;
    r[self + 64] = given;
    moved = given * given;
    r[9] = given;
    if (given > 9) {
        chosen = 3;
        z = (z * z + 7) ^ (z >> 3);
        z = z * z + self;
    }
    r[self + 128] = z;
    for (int i = 0; i < r[2]; i++)
        r[8 + i] = i;
    r[4] = moved;
}
