// Go keeps frame pointers, has no .eh_frame, and switches stacks to allocate and collect.
package main

import "time"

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

func main() {
	for round := 0; round < 400000; round++ {
		work(round)
	}
	for start := time.Now(); time.Since(start) < time.Second/2; {
	}
}
