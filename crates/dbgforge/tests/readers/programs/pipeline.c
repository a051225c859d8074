/* Runs the pipeline of pipeline.py on one thread, and one more for each argument. */
#include <stdio.h>
#include <string.h>

struct dimension { int min, extent, stride, flags; };
struct buffer {
    long long device;
    void *interface;
    float *host;
    long long flags;
    struct { char code, bits; short lanes; } type;
    int count;
    struct dimension *dimensions;
    void *padding;
};
int waves(float scale, struct buffer *out), halide_set_num_threads(int);
int _fltused;

int visit(struct buffer *row)
{
    if (row->host) memset(row->host, 0, sizeof(float) * row->dimensions[0].extent);
    return 0;
}

int main(int argc, char **argv)
{
    static float pixels[32][4096];
    struct dimension dimensions[] = {{0, 4096, 1}, {0, 32, 4096}};
    struct buffer out = {.host = pixels[0], .type = {2, 32, 1}, .count = 2, .dimensions = dimensions};
    halide_set_num_threads(argc);
    int status = waves(0.25f, &out);
    double sum = 0;
    for (int index = 0; index < 32 * 4096; index++) sum += out.host[index] * (index % 7);
    printf("status %d, sum %.3f\n", status, sum);
    return 0;
}
