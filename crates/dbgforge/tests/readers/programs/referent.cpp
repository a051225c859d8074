// A reference to a temporary, which optimised code has only as an address in the frame.
extern "C" void stop();
struct Pair { long long first, second; };
__attribute__((noinline)) void use(const Pair *pair) { asm volatile("" : : "r"(pair) : "memory"); }

static inline __attribute__((always_inline)) void inlined(const Pair &pair) {
    stop();
    use(&pair);
}

int main(int count, char **) {
    use(nullptr);
    inlined({count, 8});
}
// >>> g
// >>> .frame 1
// ??? pair.first = 1
// ??? pair.second = 8
