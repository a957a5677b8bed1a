// Go keeps frame pointers, has no .eh_frame, and switches stacks to allocate and collect.
package main

import (
	"syscall"
	"time"
)

var kept [64][]int

//go:noinline
func leaf(x int) int {
	for i := 0; i < 3000; i++ {
		x = x*31 + i
	}
	return x
}

//go:noinline
func work(round int) {
	kept[round%len(kept)] = make([]int, 500+leaf(round)&1)
}

//go:noinline
func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	for round := 0; round < 400000; round++ {
		work(round)
	}
	for end := cpuTime() + time.Second/2; cpuTime() < end; {
		for start := time.Now(); time.Since(start) < 10*time.Millisecond; {
		}
	}
}
