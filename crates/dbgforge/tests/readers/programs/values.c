/* Every kind of C variable and type. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void stop(void);

enum color { RED, GREEN = 5, NEGATIVE = -3 };
enum wide { SMALL = 1, LARGE = 0x7000000000000002ll };
struct node { int value; struct node *next; };
struct bits { int low : 3; unsigned middle : 9; long long wide : 40; bool flag : 1; enum color color : 4; };
struct __attribute__((packed, gcc_struct)) packed { char first; int low : 3; int across : 31; };
struct anonymous { int kind; union { int whole; struct { short lower, upper; }; }; struct { int x; } named; };
union number { float real; uint32_t bits; };
typedef struct { int width, height; } extent;
typedef unsigned short port;

int global = 11;
static int file_static = 12;
const double ratio = 3.25;
char greeting[] = "hello";
int grid[2][3][2] = {{{1, 2}, {3, 4}, {5, 6}}, {{7, 8}, {9, 10}, {11, 12}}};
extent screen = {640, 480};
__thread int per_thread = 13;
static __thread int per_thread_static = 14;

static int twice(int n) { return 2 * n; }

static inline __attribute__((always_inline)) int inner(int depth) {
    int deeper = depth + 1;
    {
        int in_block = deeper * 10;
        stop(); // @@inner
    }
    return deeper;
}

static inline __attribute__((always_inline)) int outer(int start) {
    static int calls = 41;
    int result = inner(start + ++calls); // @@outer
    return result;
}

int primitives(char letter, short small, int plain, long long big, float single, double real, extent size) {
    signed char tiny = -2;
    unsigned char byte = 200;
    unsigned short half = 65000;
    unsigned natural = 4000000000u;
    long word = -4;
    unsigned long unsigned_word = 5;
    unsigned long long huge = 1ull << 63;
    bool yes = true;
    wchar_t wide = L'x';
    long double extended = -1.5L, several[2] = {2.5L, 0.125L};
    __int128 enormous = -5;
    _Complex double complex_number = 1.0 + 2.0i;
    return outer(plain) * (global - 10); // @@primitives
}
// >>> g
// >>> kn
// === app!stop
// === (Inline Function) ... app!inner+... [...values.c @ @inner@]
// === (Inline Function) ... app!outer+... [...values.c @ @outer@]
// === app!primitives+... [...values.c @ @primitives@]
// === app!main+... [...values.c @ @main@]
// >>> .frame 1
// ??? depth = 45
// ??? deeper = 46
// ??? in_block = 460
// >>> .frame 2
// ??? start = 3
// ??? calls = 42
// >>> .frame 3
// ??? letter = 97 'a' [Type: char]
// ??? small = -2 [Type: short]
// ??? plain = 3 [Type: int]
// ??? big = -5000000000 [Type: __int64]
// ??? single = 1.500000 [Type: float]
// ??? real = 2.250000 [Type: double]
// ??? size.height = 480
// ??? tiny = -2
// ??? byte = 0xc8 [Type: unsigned char]
// ??? half = 0xfde8 [Type: unsigned short]
// ??? natural = 0xee6b2800 [Type: unsigned int]
// ??? word = -4 [Type: long]
// ??? unsigned_word = 0x5 [Type: unsigned long]
// ??? huge = 0x8000000000000000 [Type: unsigned __int64]
// ??? yes = true [Type: bool]
// ??? wide = 120 'x' [Type: wchar_t]
// ??? extended = -1.500000
// ??? several[1] = 0.125000
// ??? enormous = -5
// ??? complex_number = (1.000000, 2.000000)
// >>> dv /i
// === param letter
// === local tiny

struct triple { int a, b, c; };

int aggregates(struct triple passed, int length) {
    static int function_static = 15;
    const volatile int qualified = 16;
    port number = 8080;
    enum color color = NEGATIVE;
    enum wide large = LARGE;
    struct node last = {2, NULL}, first = {1, &last};
    struct bits bits = {-2, 300, -5, true, GREEN};
    struct packed packed = {1, -1, -77};
    struct anonymous anonymous = {1, {0x00030002}, {4}};
    union number pun = {1.0f};
    const char *const text = "text";
    int (*function)(int) = twice;
    int (*row)[2] = grid[1];
    int varying[length];
    varying[1] = 17;
    int shadowed = 18;
    for (int index = 19; index < 20; index++) {
        int shadowed = 20;
        stop();
    }
    {
        int index = 21;
        stop();
    }
    return passed.a - 1 + function_static + file_static + per_thread + per_thread_static;
}
// >>> g
// >>> .frame 1
// ??? passed.c = 3
// ??? function_static = 15
// ??? qualified = 16
// ??? number = 0x1f90
// ??? color = NEGATIVE (-3) [Type: color]
// >>> ?? large
// === wide ...0n8070450532247928834
// >>> dt app!wide
// === LARGE = 0x70000000`00000002
// ??? first.next->value = 2
// ??? bits.low = -2
// ??? bits.middle = 0x12c
// ??? bits.wide = -5
// ??? bits.flag = true
// ??? bits.color = GREEN (5)
// ??? packed.low = -1
// ??? packed.across = -77
// ??? anonymous.whole = 196610
// ??? anonymous.upper = 3
// ??? anonymous.named.x = 4
// ??? pun.bits = 0x3f800000
// ??? text = 0x... "text"
// >>> ln poi(function)
// === app!twice
// ??? row[2][1] = 12
// ???[gcc] varying[1] = 17
// ??? index = 19
// >>> dv shadowed
// === shadowed = 0n20
// === shadowed = 0n18
// >>> g
// >>> .frame 1
// ??? index = 21
// ??? shadowed = 18
// ??? global = 11
// ??? file_static = 12
// ??? ratio = 3.250000
// ??? greeting = "hello" [Type: char [6]]
// ??? grid[1][0][1] = 8
// >>> dx screen
// === [Type: extent]
// === width : 640
// >>> dt app!port
// === Uint2B
// >>> x app!aggregates
// === app!aggregates (
// ???[clang] per_thread = 13
// ???[clang] per_thread_static = 14
// GCC emulates thread-locals, and its DWARF does not say where they are.
// >>>[gcc] x app!per_thread*
// !!![gcc] per_thread

int main(void) {
    int result = primitives('a', -2, 3, -5000000000, 1.5f, 2.25, screen); // @@main
    return result + aggregates((struct triple){1, 2, 3}, 4) != 100;
}
