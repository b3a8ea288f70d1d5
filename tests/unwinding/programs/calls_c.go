// Adds a mode to switches.go, in which Go and C call each other two deep.
package main

/*
void again(int depth);
static volatile long sum;
__attribute__((noinline)) static void in_c(int depth) {
	if (depth > 0) again(depth - 1);
	for (int i = 0; i < 20000; i++) sum += i;
}
*/
import "C"

//export again
func again(depth C.int) { C.in_c(depth) }

//go:noinline
func callC() { C.in_c(2) }

func init() { modes["c"] = callC }
