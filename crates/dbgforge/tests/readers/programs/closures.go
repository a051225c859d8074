package main

import "runtime"

type holder struct{ callback func(int) int }

func twice(n int) int { return 2 * n }

func main() {
	var none func()
	doubler, empty := twice, holder{}
	cut := "ab\x00cd"
	runtime.Breakpoint()
	println(doubler(1), none == nil, empty.callback == nil, cut)
}

// >>> g
// >>> .frame 2
// ??? none = 0x0
// ??? empty.callback = 0x0
// >>> dx *doubler
// === [Type: __int64 (__cdecl*)(__int64)]
// >>> dx cut
// === (length 5, with a zero inside)
