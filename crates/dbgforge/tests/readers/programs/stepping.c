/* Breakpoints and steps follow the source. */
volatile int sink;

int callee(int argument) { // @@callee
    int doubled = argument * 2; // @@callee_body
    return doubled; // @@callee_return
}

int main(void) {
    int total = 0; // @@first
    for (int i = 0; i < 2; i++) // @@loop
        total += callee(i + 3); // @@call
    sink = total; // @@after
    return total != 14; // @@last
}
// >>> l+t
// >>> bp app!main
// >>> g
// === Breakpoint 0 hit
// >>> bp `stepping.c:@first@`
// >>> g
// === Breakpoint 1 hit
// >>> p
// >>> k 1
// === app!main+... @ @loop@]
// >>> p
// >>> k 1
// === app!main+... @ @call@]
// >>> t
// >>> k 2
// === app!callee... @ @callee@]
// === app!main+... @ @call@]
// Before the prologue has stored it, the parameter is absent and not garbage.
// >>> dv argument
// === argument = <value unavailable>
// >>> p
// >>> k 1
// === app!callee+... @ @callee_body@]
// ??? argument = 3
// >>> p
// >>> k 1
// === app!callee+... @ @callee_return@]
// ??? doubled = 6
// >>> bp `stepping.c:@after@`
// >>> g
// === Breakpoint 2 hit
// ??? total = 14
// >>> p
// >>> k 1
// === app!main+... @ @last@]
