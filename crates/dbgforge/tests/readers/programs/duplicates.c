/* Two units give one name different meanings. It is built with -O2, once more with -DOTHER. */
void stop(void);

#ifndef OTHER
static const int limit = 10, shared = 11, alone = 12;
static int retries = 3, other_constant = 4;
__thread int per_thread = 13;
__attribute__((noinline)) int work(int n) {
    int count = 5;
    stop();
    return n * limit + retries + count * shared + alone * other_constant + per_thread;
}
#else
static volatile int limit = 999, retries = 999, count = 999, per_thread = 999;
static const int other_constant = 999;
int shared = 999;
int work(int);
int main(int argc, char **argv) { return work(argc) + limit + retries + count + shared + other_constant * per_thread; }
#endif

/* >>> g
   >>> .frame 1
   >>> dx limit
   !!! 999
   >>> dx app!limit
   !!! 999
   >>> ?? limit
   !!! 999
   >>> dx retries
   !!! 999
   >>> dx app!retries
   !!! 999
   >>> dx other_constant
   !!! 999
   >>> dx count
   !!! 999
   >>> ?? count
   !!! 999
   >>> dx per_thread
   !!! 999
   >>> dx shared
   !!! 999
   ??? app!alone = 12
   >>> .frame 2
   ??? shared = 999
   ??? count = 999
*/
