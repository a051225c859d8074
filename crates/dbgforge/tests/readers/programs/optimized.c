/* Each kind of location that optimised code has. */
void stop(void);
volatile int sink = 1;
volatile long long wide_sink = 7;
volatile double real_sink = 0.5;

#define SEPARATE __attribute__((noinline))

struct span { long long start, length; };
struct large { int values[8]; };

__attribute__((cold, noinline)) void complain(int code) {
    stop();
    sink = code;
}

static inline __attribute__((always_inline)) void last_call(int kept) {
    sink = kept;
    stop(); // @@last_call
}

SEPARATE void widths(short half, char byte, double real, float single, long long spilled) {
    struct span span = {wide_sink, wide_sink};
    stop();
    sink = half, sink = byte, real_sink = real, real_sink = single, wide_sink = span.start, wide_sink = span.length;
    last_call(half + byte);
    sink = half + byte + spilled;
}
// >>> g
// >>> .frame 1
// ???[gcc] real = 1.500000
// ??? single = 2.500000
// ??? spilled = 7
// >>> dv /V
// ===[clang] @... half = 0n-3
// ===[clang] @... byte = 0n97 'a'
// ===[clang] @xmm... real = 1.5
// >>> ?? span.length
// === 0n7
// >>> g
// >>> .frame 1
// === app!last_call+... @ @last_call@]
// The call ends the inline site, so its return address lies outside.
// ???[clang] kept = 94

SEPARATE int behind_pointer(struct large large) {
    stop();
    return large.values[sink];
}
// >>> g
// >>> .frame 1
// ???[clang] large.values[7] = 8

SEPARATE int clobbered(int argument) {
    sink = argument;
    stop();
    return sink;
}
// In a caller's frame, the argument's register holds something else.
// >>> g
// >>> .frame 1
// >>> dv argument
// === argument = <value unavailable>

SEPARATE int split(int code) {
    int kept = code * 7;
    if (__builtin_expect(sink != 12345, 0)) {
        complain(code), sink = kept; // @@cold
        complain(kept);
    }
    return kept;
}
// >>> g
// >>> kn
// ===[gcc] app!split$cold+... @ @cold@]
// ===[clang] app!split+... @ @cold@]
// === app!main
// >>> .frame 2
// ??? kept = 63
// >>> bp app!split
// !!! error

int main(void) {
    widths(sink - 4, sink + 96, real_sink + 1, real_sink + 2, sink + 6);
    behind_pointer((struct large){{1, 2, 3, 4, 5, 6, 7, (sink = 0) + 8}});
    clobbered(sink + 9);
    return split(sink) != 63;
}
