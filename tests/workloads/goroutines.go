// usage: goroutines shares|garbage|runtime SECONDS
//
// shares:  encode takes 75% and checksum 25%, both in the inlined function mix.
// garbage: goroutines build trees, and the collector frees them.
// runtime: goroutines read the clock, grow their stacks, recover from faults and are preempted.
package main

import (
	"os"
	"runtime"
	"strconv"
	"time"
)

var state uint32

func mix(count int) {
	for i := 0; i < count; i++ {
		state = state*31 + uint32(i)
	}
}

//go:noinline
func encode(count int) { mix(3 * count) }

//go:noinline
func checksum(count int) { mix(count) }

//go:noinline
func runRound() {
	encode(50000)
	checksum(50000)
}

type node struct{ left, right *node }

var kept *node

func buildTree(depth int) *node {
	if depth == 0 {
		return &node{}
	}
	return &node{buildTree(depth - 1), buildTree(depth - 1)}
}

func makeGarbage() { kept = buildTree(14) }

//go:noinline
func readClock() {
	for i := 0; i < 200; i++ {
		state += uint32(time.Now().Nanosecond())
	}
}

//go:noinline
func descend(depth int) uint32 {
	var buffer [600]uint32
	buffer[state%600] = uint32(depth)
	if depth > 0 {
		buffer[1] = descend(depth - 1)
	}
	return buffer[state%7]
}

//go:noinline
func load(from *node) *node { return from.left }

//go:noinline
func survive() {
	defer func() {
		mix(20000)
		_ = recover()
	}()
	kept = load(nil)
}

func exerciseRuntime() {
	readClock()
	done := make(chan uint32)
	go func() { done <- descend(8) }()
	<-done
	survive()
}

func repeat(work func(), end time.Time) {
	for time.Now().Before(end) {
		work()
	}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[2], 64)
	end := time.Now().Add(time.Duration(seconds * float64(time.Second)))
	runtime.GOMAXPROCS(2)
	switch os.Args[1] {
	case "shares":
		repeat(runRound, end)
	case "garbage":
		go repeat(makeGarbage, end)
		repeat(makeGarbage, end)
	case "runtime":
		go repeat(makeGarbage, end)
		repeat(exerciseRuntime, end)
	}
}
