// Frames of each shape. It is only compiled.
void use(const volatile void *);
long long number(long long);
double real(double);
_Noreturn void fail(int);

int leaf(int n) { return n + 1; }
int leaf_with_stack(int n) { volatile char bytes[64]; return bytes[n]; }
void medium(void) { char bytes[3000]; use(bytes); }
void probed(void) { char bytes[40000]; use(bytes); }
void huge(void) { char bytes[3000000]; use(bytes); }
void realigned(void) { _Alignas(256) char bytes[256]; use(bytes); }
void dynamic(int n) { char bytes[n]; use(bytes); }
long long early(long long n) { return n < 2 ? n : early(n - 1) * number(n); }
long long tail(long long n) { use(0); return n ? number(n) : 3; }
long long through_pointer(long long (*next)(long long)) { use(0); return next(1); }
int never_returns(int n) { if (n == 7) fail(n); use(&n); if (n) fail(2); return n; }

double many(long long a, long long b, long long c, long long d, double x, double y, double z) {
    long long e = number(a), f = number(b), g = number(c), h = number(d), i = number(e), j = number(f);
    double u = real(x), v = real(y), w = real(z);
    use(0);
    return a + b + c + d + e + f + g + h + i + j + x * u + y * v + z * w;
}

long long cases(int n, long long m) {
    switch (n) {
    case 0: return number(m) + 1;
    case 1: use(&m); return m;
    case 2: return number(2);
    case 3: fail(3);
    case 4: while (number(m)) m++; return m;
    case 5: return number(number(5)) * m;
    default: return 0;
    }
}

long long variadic(int count, ...) {
    __builtin_va_list list;
    __builtin_va_start(list, count);
    return number(__builtin_va_arg(list, long long)) + count;
}
