/* x86 frames without a frame pointer: shrink-wrapped, with pushed arguments, and under each calling convention. */
void stop(void);
#define KEEP __attribute__((noinline))
#define USE(pointer) __asm__ volatile("" ::"r"(pointer) : "memory")

KEEP int __stdcall standard(int a, int b, int c) { int box[2] = {a + b, c}; USE(box); stop(); return box[0]; }
KEEP int __fastcall fast(int a, int b, int c) { int box[2] = {a + 10, c}; USE(box); return standard(a, b, c) + box[0]; }
KEEP int plain(int a, long long b) { int box[2] = {a + 20, b}; USE(box); return fast(a, 2, 3) + box[0]; }

KEEP void __fastcall look(const void *pointer) { USE(pointer); stop(); USE(pointer); }
KEEP int __fastcall wrapped(int n, int m) {
    if (n == 0) return 0;
    int box[4] = {1, 2, 3, m};
    look(box);
    return box[0];
}

KEEP int next(int a, int b, int c) { USE(b); USE(c); return a + 1; }
KEEP void put(int a, int b, int c, int d, int e) { USE(a); USE(b); USE(c); USE(d); USE(e); stop(); USE(a); }
KEEP int pushing(int k) {
    int a = next(k, 1, 2), b = next(a, 2, 3), c = next(b, 3, 4), d = next(c, 4, 5), e = next(d, 5, 6);
    int f = next(e, 6, 7), g = next(f, 7, 8);
    put(a, b, c, d, e);
    put(f, g, a + 1, b, c);
    return a + b + c + d + e + f + g;
}

int main(int argc, char **argv) { int sum = plain(argc, 4); sum += wrapped(argc, 44); return sum + pushing(argc + 99); }

/* >>> g
   >>> .effmach x86
   >>> kc 5
   === app!standard
   === app!fast
   === app!plain
   === app!main
   >>> .frame 2
   ??? box[0] = 11
   >>> .frame 3
   ??? box[0] = 21
   >>> kv 5
   === app!standard+...FPO: [3,...(CONV: stdcall)
   === app!fast+...FPO: [1,...(CONV: fastcall)
   === app!plain+...FPO: [3,...(CONV: cdecl)
   >>> g
   >>> .effmach x86
   >>> .frame 2
   ??? box[0] = 1
   ??? box[3] = 44
   >>> g
   >>> .effmach x86
   >>> .frame 2
   ??? e = 105
*/
