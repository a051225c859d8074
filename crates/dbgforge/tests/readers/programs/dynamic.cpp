// Dynamic types and virtual bases where a table has no pointer to a type, and a word has four bytes.
#include <cstring>
#include <list>
#include <map>
#include <string>
extern "C" void stop();

struct Shape { virtual ~Shape() {} int id = 1; };
struct Named { virtual const char *name() { return "named"; } int letters = 5; };
struct Label : Shape, Named { const char *name() override { return "label"; } int width = 6; };
struct Left : virtual Shape { int left = 8; };
struct Right : virtual Shape { int right = 9; };
struct Both : Left, Right { int both = 10; };
// It has the same base twice.
struct First : Named {};
struct Second : Named {};
struct Twice : First, Second { int twice = 2; };
// The offsets before the table of its base look like the start of the second base's.
struct Top { virtual void f() {} virtual void g() {} virtual void h() {} int top = 111; };
struct Plain { virtual void a() {} int plain = 222; };
struct Middle : virtual Top { void g() override {} int middle = 333; };
struct Bottom : Plain, Middle {};
// Each hides a member of its virtual base.
namespace { struct Hider : virtual Shape { int id = 2; }; }
struct Between : virtual Shape { int id = 3; };
struct Heir : virtual Shape, virtual Between {};
struct Garbage { std::list<int> list; std::string text; };

int main() {
    Label label;
    Both both;
    Twice twice;
    twice.Second::letters = 50;
    Shape *shape = &label, *shared = &both;
    Named *named = &label, *later = static_cast<Second *>(&twice);
    Right *right = &both;
    std::map<int, long long> map{{1, 2}};
    Bottom bottom;
    Top *top = &bottom;
    Hider hider, *to_hider = &hider;
    Heir heir, *to_heir = &heir;
    std::string latin = "caf\xe9";
    std::list<int> list{1};
    alignas(Garbage) char bytes[sizeof(Garbage)];
    Garbage *garbage = static_cast<Garbage *>(std::memset(bytes, 0xcc, sizeof bytes));
    stop();
}

// >>> g
// >>> .effmach x86
// >>> kn
// >>> .frame 1
// ??? shape->width = 6
// ??? named->width = 6
// ??? shared->both = 10
// ??? right->id = 1
// ??? later->twice = 2
// ??? map[0] = (1, 2)
// ??? top->top = 111
// ??? bottom.top = 111
// ??? hider.id = 2
// ??? to_hider->id = 2
// ??? to_heir->Between.id = 3
// >>> dx to_heir->id
// !!! : 1
// >>> dx latin
// === "caf
// ??? list[0] = 1
// ??? garbage->list = invalid
// ??? garbage->text = invalid
