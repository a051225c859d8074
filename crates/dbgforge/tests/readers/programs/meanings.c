/* Values whose bits do not mean what their type's name suggests. It is built with -O2 -funsigned-char. */
void stop(void);

struct __attribute__((scalar_storage_order("big-endian"))) packet {
    unsigned short port;
    unsigned lengths[2];
    unsigned char version : 4, words : 4;
} header = {80, {1, 2}, 4, 5};
struct plain {
    unsigned short port;
    unsigned lengths[2];
    unsigned char version : 4, words : 4;
} native = {80, {1, 2}, 4, 5};
char high = 200, *text = "text";

struct sample { float level; } last;
__attribute__((noipa)) void keep(struct sample s) { last = s; }
__attribute__((noipa)) int work(struct sample s) {
    int whole = (int)s.level;
    stop();
    keep(s);
    return 1;
}
int main(void) { return work((struct sample){2.5f}) + 1; }

/* >>> g
   >>> .frame 1
   >>> dv
   === whole = <value unavailable>
   >>> dx app!header
   === [Type: packet]
   !!! port
   !!! lengths
   !!! version
   ??? app!native.port = 0x50
   ??? app!native.lengths[1] = 0x2
   ??? app!native.version = 0x4
   ??? app!high = 0xc8
   >>> ?? app!text
   === "text"
*/
