// Crashes deep inside the benchmark's generated units, at an allocation that fails.
#include <cstdlib>
#include <new>

namespace copy0005 { double run(int key); }

static int allocations_left = -1;
int *volatile nowhere;

void *operator new(std::size_t size) {
    if (allocations_left-- == 0) *nowhere = size;
    return std::malloc(size);
}

int main() {
    allocations_left = 12;
    return copy0005::run(7);
}
