// Constants, and static members that only look like them.
extern "C" void stop();

struct Limits { static constexpr double ratio = 0.5; int n; } limits;
constexpr double gravity = 9.81;
const float step = 0.25f;

namespace { struct Config { static inline int mode = 5; }; }
struct Pool { static inline thread_local int depth = 3; };
__attribute__((noinline)) void change(int n) { if (n) Config::mode = 7; Pool::depth = 9; }

struct Shape {
    int sides = 999;
    __attribute__((noinline)) int area(int n) { const int sides = 4; stop(); return sides * n + this->sides; }
} shape;

int main(int argc, char **) {
    change(argc);
    return shape.area(argc) * gravity * step * Limits::ratio + limits.n + Config::mode;
}

// >>> g
// >>> .frame 1
// ??? app!Limits::ratio = 0.500000
// ??? app!gravity = 9.810000
// ??? app!step = 0.250000
// >>> ?? app!gravity
// === double 9.81
// >>> dx app!Config::mode
// !!! : 5
// >>> dx app!Pool::depth
// !!! : 3
// >>> dx sides
// !!! 999
