/* Needs no headers or libraries, so it builds for any target. */
struct packet {
    char kind;
    long long length;
    unsigned flags : 3;
    union { int whole; short half; };
};

struct packet last = {1, 2, 3, {4}};
static int count;
#ifdef THREADS
_Thread_local int first_per_thread = 1;
_Thread_local long long per_thread = 2;
#endif

__attribute__((noinline)) void sink(void *data) { __asm__ volatile("" : : "r"(data) : "memory"); }

static inline __attribute__((always_inline)) int twice(int half) {
    sink(&count);
    return 2 * half;
}

__attribute__((noinline)) long long measure(struct packet *packet, int scale) {
    struct packet copy = *packet;
    for (int round = 0; round < scale; round++) {
        volatile int step = twice(round);
        copy.length += step;
        sink(&copy);
    }
    if (scale > 3) {
        volatile char rest = count;
        sink((void *)&rest);
    }
    return copy.length;
}

int start(void) { return measure(&last, count++); }
