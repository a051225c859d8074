// The guides' program in Go.
package main

func main() { println("hello") }
