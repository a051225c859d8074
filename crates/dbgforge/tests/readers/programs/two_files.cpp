// Functions and inlined calls whose lines are of two files, and an inlined lambda.
extern "C" void stop();
#define INLINED static inline __attribute__((always_inline))

INLINED void spans() {
    stop();
#line 100 "other.inc"
    stop();
#line 10 "two_files.cpp"
    stop();
}
INLINED void plain() { stop(); }

int main(int count, char **) {
    spans();
    plain();
#line 200 "other.inc"
    stop();
#line 20 "two_files.cpp"
    stop();
    auto add = [&](int more) {
        stop();
        return more + count;
    };
    return add(2) * 3;
}
