// The values of an everyday Go program.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
)

type Point struct{ X, Y int }

func (point Point) String() string { return fmt.Sprint(point.X) }

type Name string

type Values struct {
	name                Name
	names               map[Point]Name
	wrapper             any
	small, unset, empty map[string]int
	large               map[int]int
	points              map[int32]Point
	lists               map[string][]int
	heavy               map[int][40]int
	queue, absent       chan int
	failure, success    error
	wrapped, missing    error
	number, text, none  any
	pointer, table      any
	stringer            fmt.Stringer
	mixed               []any
	seen                map[string]struct{}
}

var values Values

func main() {
	values.small = map[string]int{"one": 1, "two": 2, "gone": 3}
	delete(values.small, "gone")
	values.empty = map[string]int{}
	values.large = map[int]int{}
	for key := range 5000 {
		values.large[key] = key + 1
	}
	values.points = map[int32]Point{7: {1, 2}}
	values.lists = map[string][]int{"list": {4, 5}}
	values.heavy = map[int][40]int{1: {39: 6}}
	values.queue = make(chan int, 3)
	for number := range 5 {
		if number >= 2 {
			<-values.queue
		}
		values.queue <- 10 * number
	}
	values.failure = errors.New("it broke")
	values.wrapped = fmt.Errorf("while loading: %w", values.failure)
	_, values.missing = os.Open("no such file")
	values.number, values.text = 42, "words"
	values.pointer, values.table = &Point{3, 4}, values.small
	values.stringer = Point{5, 6}
	values.mixed = []any{1.5, "two"}
	values.seen = map[string]struct{}{"here": {}}
	values.name = "named"
	values.names = map[Point]Name{{8, 9}: "there"}
	values.wrapper = struct{ To *Point }{&Point{10, 11}}
	runtime.Breakpoint()
	fmt.Println(values)
}

// >>> g
// >>> dx main::values
// === small : ... { len=2 }
// === unset : 0x0
// === empty : ... { len=0 }
// === large : ... { len=5000 }
// === absent : 0x0
// === failure : "it broke"
// === success : nil
// === wrapped : "while loading: it broke"
// === missing : "open" "no such file": 0x2
// === number : 42
// === text : "words"
// === none : nil
// === table : { len=2 }
// >>> dx main::values.small
// === ["\"two\""] : 2
// !!! gone
// ??? (*main::values.large)["4999"] = 5000
// ??? (*main::values.large)["0"] = 1
// ??? (*main::values.points)["7"].Y = 2
// >>> dx -r2 main::values.lists
// === [1] : 5
// >>> dx -r3 main::values.heavy
// === [39] : 6
// >>> dx main::values.seen
// === here
// >>> dx main::values.queue
// === { len=2 }
// === [0x0] : 30
// === [0x1] : 40
// ??? main::values.pointer.Y = 4
// >>> dx main::values.stringer
// === value [Type: main::Point]
// === X : 5
// ??? main::values.mixed[0] = 1.500000
// ??? main::values.mixed[1] = "two"
// ??? main::values.name = "named"
// >>> dx -r2 main::values.names
// === X : 8
// === ["value 0"] : "there"
// ??? main::values.wrapper.To->Y = 11
