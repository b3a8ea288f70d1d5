// Leaves its goroutine's stack in the way that its argument names. It suits Go 1.8 and later.
package main

import (
	"os"
	"runtime"
	"time"
)

var kept []byte
var sink int64

//go:noinline
func allocate() { kept = make([]byte, 40000) }

//go:noinline
func clock() { sink += time.Now().UnixNano() }

//go:noinline
func descend(depth int) {
	var room [100]int64
	room[depth%100] = sink
	if depth > 0 {
		descend(depth - 1)
	}
	sink += room[sink&63]
}

//go:noinline
func grow() {
	done := make(chan bool)
	go func() { descend(200); done <- true }()
	<-done
}

//go:noinline
func yield() { runtime.Gosched() }

var modes = map[string]func(){"allocate": allocate, "clock": clock, "grow": grow, "yield": yield}

func main() {
	mode := modes[os.Args[1]]
	os.Stdout.WriteString("ready\n")
	for {
		mode()
	}
}
