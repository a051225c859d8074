/* ARM64 cannot run here, so it is only opened. */
struct point { int x; long long y; } origin = {3, 4};
volatile int sink;

static inline __attribute__((always_inline)) int scaled(int value) {
    sink = value;
    return value * sink;
}

__attribute__((noinline)) long long measure(int narrow, long long wide, double real, struct point *where) { // @@measure
    volatile int slot = narrow;
    for (int round = 0; round < sink; round++)
        wide += scaled(narrow + round);
    return wide + slot + (long long)real + where->y;
}

int start(void) { return measure(sink, sink, sink, &origin) + scaled(sink); }
// >>> dx app!origin
// === y : 4
// >>> ln app!measure
// === arm64.c(@measure@)
// >>> x app!measure
// === app!measure (int, int64, double, struct point *)
// >>> uf app!measure
// === app!measure [...arm64.c @ @measure@]
// === ret
