// Writes the Go runtime's own profiles of itself, as cpu.pprof and heap.pprof.
package main

import (
	"os"
	"runtime/pprof"
)

var kept [][]byte

func inlined(x int) int { return x*31 + x>>3 }

func main() {
	cpu, _ := os.Create("cpu.pprof")
	heap, _ := os.Create("heap.pprof")
	sum := 1
	pprof.StartCPUProfile(cpu)
	for i := 0; i < 400000000; i++ {
		sum = inlined(sum)
	}
	pprof.StopCPUProfile()
	kept = append(kept, make([]byte, 8<<20+sum&1))
	pprof.Lookup("allocs").WriteTo(heap, 0)
}
