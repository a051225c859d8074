// Only `repeats` has loops. In the others, code that jumps back follows a call that never returns.
extern "C" {
[[noreturn]] void abort();
[[noreturn]] void exit(int);
int rand();
}

volatile int sink;
__attribute__((noinline)) void work(int n) { if (n == 99) throw n; sink = n; }
__attribute__((noinline, noreturn)) void die(int n) { sink = n; abort(); }

struct Guard {
  int n;
  __attribute__((noinline)) ~Guard() { sink = n; }
};

void cleans_up(int n) {
  Guard a{n};
  work(n);
  Guard b{n + 1};
  work(n + 1);
  Guard c{n + 2};
  work(n + 2);
}

void checks(int a, int b) {
  if (__builtin_expect(a > 5, 0)) work(a);
  if (sink == 3) die(b);
  if (__builtin_expect(b > 7, 0)) work(b);
  if (sink == 4) exit(a);
  if (__builtin_expect(a == b, 0)) work(1);
  if (sink == 5) abort();
  sink = a;
}

__attribute__((noinline)) void catches() {
  try { throw 1; } catch (...) { sink = 0; }
}

extern "C" __attribute__((noinline)) void terminate() { sink = 0; }

void repeats() {
  while (sink) work(rand());
  while (sink) catches();
  while (sink) terminate();
}

int main() {}
