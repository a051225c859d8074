/* Values that are smaller or larger than their types suggest. It is built by clang with -O2. */
void stop(void);
#define KEEP __attribute__((noinline))

/* LLVM keeps one byte of `ready` and `state`, and one member of `stats`. */
static int ready;
static _Bool dirty;
static enum { Idle, Busy } state;
static _Bool loud;
static struct { int hits, misses, bytes; } stats;
static int calls, total;
KEEP void set(int n) { if (n == 1) ready = 1; if (n == 2) dirty = 1; if (n == 3) state = Busy; if (n == 4) loud = 1; }
KEEP int count(int n) { stats.hits += n; calls += 777; total += 888; return stats.hits + calls + total; }

typedef float float3 __attribute__((ext_vector_type(3)));
typedef short short5 __attribute__((ext_vector_type(5)));
float3 points[2] = {{1, 2, 3}, {4, 5, 6}}, *cursor = points;
short5 fives[2] = {{1, 2, 3, 4, 5}, {6, 7, 8, 9, 10}};
__uint128_t wide = 5;

KEEP __attribute__((optnone)) int trace(int n, int m[n][n], int (*fixed)[3]) { stop(); return m[1][2]; }

int main(int argc, char **argv) {
    int m[3][3] = {{0, 1, 2}, {10, 11, 12}, {20, 21, 22}};
    set(argc + 1);
    set(argc + 3);
    count(argc);
    return trace(3, m, m) + count(argc) + ready + dirty * 2 + state * 4 + loud * 8;
}

/* >>> g
   >>> .frame 1
   >>> dx app!ready
   === Error
   >>> dx app!state
   === Error
   >>> dx app!stats
   === Error
   ??? app!dirty = true
   ??? app!calls = 777
   >>> dx app!points[1]
   === x : 4.0
   === y : 5.0
   === z : 6.0
   ??? app!cursor[1].z = 6.000000
   ??? app!fives[1].s4 = 10
   ??? app!wide = 0x5
   >>> dx m[1][2]
   === Error
   ??? fixed[2][0] = 20
*/
