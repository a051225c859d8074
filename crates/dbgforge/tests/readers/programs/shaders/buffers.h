/* What both runners bind: 0 is storage and 1 uniform, with numbers from -2 to 2; 2 gets floats and 3 integers. */
#include <stdint.h>
#include <stdio.h>

enum { BINDINGS = 4, WORDS = 4096, GROUPS = 2, PUSHED = 32 };

static void fill(float *words, int count, int binding)
{
    uint32_t state = 7 + binding;
    for (int index = 0; index < count; index++) {
        state = state * 1664525 + 1013904223;
        words[index] = binding == 2 || binding == 3 ? 0 : (state >> 8) / 4194304.0f - 2;
    }
}

static void print(const float *floats, const uint32_t *integers)
{
    for (int index = 0; index < WORDS; index++)
        printf("%.9g %u\n", floats[index], integers[index]);
}
