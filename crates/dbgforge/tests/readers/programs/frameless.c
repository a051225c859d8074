/* x86 stacks without frame pointers: pushed arguments, callees that pop them, and a realigned frame. */
void stop(void);
volatile int sink = 1;

#define SEPARATE __attribute__((noinline))

SEPARATE int leaf(int value) {
    volatile int local = value * 3;
    return stop(), local; // @@leaf
}

SEPARATE int __stdcall pops(int first, int second, int third) {
    volatile int local = first + second;
    sink = leaf(third); // @@pops
    return local + first;
}

SEPARATE int realigned(int value) {
    volatile int aligned __attribute__((aligned(64))) = value + 1;
    sink = pops(value, value + 1, value + 2);
    return aligned;
}

SEPARATE int __fastcall large(int in_ecx, int in_edx, int on_stack) {
    volatile int buffer[300];
    buffer[sink] = 0;
    buffer[299] = in_ecx + in_edx;
    sink = realigned(on_stack); // @@large
    return buffer[299] + on_stack;
}

SEPARATE int __stdcall between(int value) {
    volatile int local = value + 100;
    sink = large(value, 2 * value, 10 * value); // @@between
    return local;
}

int main(void) {
    volatile int top = 77;
    return between(sink) + top != 178; // @@main
}
// >>> g
// >>> .effmach x86
// >>> kn
// === app!leaf+... @ @leaf@]
// === app!pops+... @ @pops@]
// === app!realigned+
// === app!large+... @ @large@]
// === app!between+... @ @between@]
// === app!main+... @ @main@]
// === app!...CRTStartup
// >>> .frame 1
// ??? local = 36
// >>> .frame 2
// ??? local = 21
// ???[gcc] first = 10
// >>> .frame 3
// ???[gcc] aligned = 11
// clang's DWARF counts from a stack pointer that pushes have moved.
// >>>[clang] dv aligned
// ===[clang] <value unavailable>
// >>> .frame 4
// ??? buffer[299] = 3
// >>> .frame 5
// ??? local = 101
// >>> .frame 6
// ??? top = 77
