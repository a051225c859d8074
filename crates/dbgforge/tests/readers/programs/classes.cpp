// What C++ adds.
extern "C" void stop();

namespace shapes {
enum class Kind : unsigned char { Round = 200, Square };
constexpr int corners = 4;

struct Named { const char *name = "unnamed"; };

class Shape {
public:
    struct Bounds { int left, right; };
    typedef long Area;
    static int count;
    static const int limit = 42;
    virtual ~Shape() {}
    virtual Area area() const { return 0; }
    void scale(int) {}
    void scale(double) {}
    static int total() { return count; }
protected:
    int sides = 4;
private:
    Bounds bounds = {1, 2};
};
int Shape::count = 7;

struct Shared { int common = 9; };

struct Square : Shape, Named, virtual Shared {
    int edge = 3;
    Area area() const override {
        return stop(), edge * edge; // @@area
    }
};

template <class First, class Second> struct Pair {
    First first;
    Second second;
    __attribute__((always_inline)) First pick(int which) {
        stop(); // @@pick
        return first;
    }
};
}

namespace {
int hidden = 8;
struct Secret { int code; };
int reveal(Secret secret) {
    stop();
    return secret.code + hidden;
}
}

using namespace shapes;

template <class... Values> int sum(Values... values) { return (values + ...); }

int use(int &reference, int &&temporary, const Square &square) {
    Pair<int, unsigned long long> pair = {1, 2};
    Pair<const char *, Kind> labelled = {"label", Kind::Round};
    int Square::*member = &Square::edge;
    void (Shape::*method)(int) = &Shape::scale;
    decltype(nullptr) nothing = nullptr;
    char16_t letter = u'y';
    char32_t emoji = U'\U0001F600';
    const char16_t *words = u"words";
    struct Local { int value; } local = {6};
    int captured = 5;
    auto add = [captured](int more) { return stop(), captured + more; }; // @@lambda
    return pair.pick(0) + square.area() + add(corners) + reveal({3}) + sum(1, 2) + Shape::total() + Shape::limit; // @@use
}
// >>> g
// >>> kn
// === (Inline Function) ... app!shapes::Pair<int,unsigned __int64>::pick+... @ @pick@]
// === app!use+... @ @use@]
// >>> .frame 1
// ???[clang] this->second = 0x2
// ??? which = 0
// >>> .frame 2
// ??? reference = 10
// ??? temporary = 11
// ??? square.edge = 3
// >>> ?? square->sides
// === int 0n4
// >>> ?? square->name
// === "unnamed"
// >>> ?? square->bounds.right
// === int 0n2
// >>> dx square
// === edge : 3
// === common : 9
// ??? labelled.second = Round (0xc8) [Type: shapes::Kind]
// >>> dx *(shapes::Pair<const char *, shapes::Kind> *)&labelled
// === first : 0x... "label"
// ??? member = 0x20 ... [Type: int shapes::Square::*]
// >>> ln poi(method)
// === app!shapes::Shape::scale
// ??? nothing = 0x0
// ??? letter = 0x79 [Type: char16_t]
// ??? emoji = 0x1f600 [Type: char32_t]
// ??? words = 0x... "words"
// ??? local.value = 6
// ??? app!hidden = 8
// ??? app!shapes::corners = 4
// ??? shapes::Shape::count = 7
// ??? shapes::Shape::limit = 42
// >>> dt -v app!shapes::Shape::Bounds
// === +0x004 right : Int4B
// >>> x app!shapes::Shape::*
// === app!shapes::Shape::total (void)
// >>> x app!sum*
// === app!sum<int,int> (
// >>> g
// >>> kn
// === app!shapes::Square::area+... @ @area@]
// >>> .frame 1
// ??? this->edge = 3
// >>> g
// >>> .frame 1
// === operator()... @ @lambda@]
// ??? more = 4
// >>>[clang] dx *this
// >>>[gcc] dx *__closure
// === captured : 5
// >>> g
// >>> .frame 1
// === app!`anonymous namespace'::reveal
// ??? secret.code = 3

int main() {
    int ten = 10;
    return use(ten, 11, Square()) != 82;
}
