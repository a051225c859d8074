/* Frames of each shape that a compiler makes. Each function calls the next, and the last one stops. */
#include <stdarg.h>

#define APART __attribute__((noinline))
void stop(void);
volatile int seed = 3;
void *volatile escaped;

APART int last(int n) { stop(); return n + seed; }

APART int cases(int n)
{
    switch (n) {
    case 1: return last(4) * 3;
    case 2: return seed;
    case 3: return last(n) + 7;
    case 4: return last(seed) - n;
    case 5: return last(9) ^ 5;
    case 6: return last(2);
    }
    return 0;
}

APART int variadic(int count, ...)
{
    va_list list;
    va_start(list, count);
    int sum = va_arg(list, int);
    va_end(list);
    return cases(sum) + count;
}

APART double vectors(double a, double b, double c)
{
    int n = variadic(1, seed);
    return a * n + b * variadic(2, 2) + c;
}

APART int dynamic(int n)
{
    char varying[n * 100];
    escaped = varying;
    return (int)vectors(n, 2.5, seed) + 1;
}

APART int realigned(int n)
{
    _Alignas(128) char aligned[256];
    escaped = aligned;
    return dynamic(n) + 1;
}

APART int both(int n, double kept)
{
    _Alignas(64) char aligned[512];
    escaped = aligned;
    escaped = __builtin_alloca(n * 32);
    return realigned(n) * kept;
}

APART int probed(int n)
{
    char large[70000];
    escaped = large;
    return both(n, 1.5) + 1;
}

APART int huge(int n)
{
    char larger[600000];
    escaped = larger;
    return probed(n) + 1;
}

int main(void) { return huge(seed) == 0; }
