/* A crash two calls deep. Without a system, it instead prints its registers and its stack there. */
#define SEPARATE __attribute__((noinline))

enum state { IDLE, LOADING = 3 };
struct header { unsigned magic; int length; enum state state : 4; char tag[8]; struct header *self; };
volatile int sink = 1;
const unsigned char *volatile bad = (const unsigned char *)0x10;
void report(void);

static inline __attribute__((always_inline)) int parse_header(const unsigned char *cursor) {
#ifdef _WIN32
    return *(volatile const unsigned char *)cursor;
#else
    report();
    return cursor == bad;
#endif
}

SEPARATE int load(const char *path, int tries, struct header *header) {
    int result = parse_header(bad);
    sink = path[0], sink = tries, sink = header->length;
    return result;
}

SEPARATE int retry(int attempt, double scale) {
    struct header header = {0, 4096, LOADING, "\033[2J", &header};
    int result = load("maps/e1m1.bin", sink + 2, &header);
    sink = scale;
    return result + sink;
}

int main(void) {
    int first = sink + 40;
    int result = retry(first, sink * 1.5);
    sink = first;
    return result;
}
