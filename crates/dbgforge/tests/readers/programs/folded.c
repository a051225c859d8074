/* Values that the optimiser has folded away, so that only the debug information has them. */
void stop(void);
volatile int sink;
/* They make sure that the image has these bytes somewhere. */
const int integers[] = {5, 1234, -7};
const double reals[] = {2.5};
static int count = 999;

static inline __attribute__((always_inline)) void inlined(int argument, double real) {
    stop();
    sink = argument + real;
}

__attribute__((noinline)) int work(int n) {
    int count = 5;
    const int negative = -7;
    long long unheard_of = 0x123456789abcdefLL;
    inlined(1234, 2.5);
    return n * count + negative + (unheard_of < n);
}

__attribute__((noinline)) int partly(int n) {
    int state = 1234;
    stop();
    sink = state;
    for (state = 0; state < n; state += sink) sink = state;
    return state;
}

int main(int argc, char **argv) {
    const void *volatile kept[] = {integers, reals, &count};
    sink = work(argc);
    return partly(argc - 1) + !kept[0];
}

// >>> g
// >>> .frame 1
// ??? argument = 1234
// ??? real = 2.500000
// >>> .frame 2
// ??? count = 5
// ??? negative = -7
// >>> dx unheard_of
// === Error
// >>> ln app!integers
// === app!integers
// >>> g
// >>> .frame 1
// ??? state = 1234
