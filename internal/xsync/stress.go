//go:build stress

package xsync

import (
	"math/rand/v2"
	"runtime"
	"sync/atomic"
)

func init() { Schedule(jitter{}) }

// jitter leaves the order of steps to the runtime, but yields before some of them. Unlike the
// explorer it can run any test, with real threads and real I/O.
type jitter struct{}

func (jitter) Spin()           { runtime.Gosched() }
func (jitter) Fail(why string) { panic("threadpool: " + why) }
func (jitter) Run(fn func())   { fn() }

func (jitter) Step(*atomic.Bool) {
	if rand.N(32) == 0 {
		for range 1 << rand.N(5) {
			runtime.Gosched()
		}
	}
}
