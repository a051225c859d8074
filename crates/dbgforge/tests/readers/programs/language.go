// Go as it is built by default: optimised, with compressed DWARF.
package main

import (
	"fmt"
	"runtime"
)

type Point struct {
	X, Y int
	name string
}

var Counter = 7
var Words = []string{"one", "two"}

//go:noinline
func (point *Point) Show(text string, numbers []int32, count int) int {
	escaped := count * 2
	fmt.Sprint(&escaped)
	runtime.Breakpoint() // @@show
	fmt.Println(text, numbers, &escaped, Counter, Words)
	return point.X + count
}

func main() {
	point := &Point{1, 2, "origin"}
	Counter = point.Show("text", []int32{4, 5, 6}, 3) // @@main
}

// >>> bp app!main::main
// >>> g
// === Breakpoint 0 hit
// >>> bc 0
// >>> g
// >>> kn
// === app!runtime::Breakpoint
// === app!main::Point::Show+... @ @show@]
// === app!main::main+... @ @main@]
// === app!runtime::main
// >>> .frame 2
// ??? text = "text"
// >>> dx numbers
// === { len=3 }
// === [2] : 6
// ??? count = 3
// ??? escaped = 6
// ??? point->name = "origin"
// ??? main::Counter = 7
// >>> dx main::Words
// === [1] : "two"
