package gls

import (
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/petermattis/goid"
)

// Package goid reads a field of the runtime's, which a new release of Go may move.
func TestGoroutineIDsAreTheRuntimes(t *testing.T) {
	var all sync.WaitGroup
	for range 100 {
		all.Go(func() {
			var want int64
			stack := make([]byte, 64)
			if _, err := fmt.Sscanf(string(stack[:runtime.Stack(stack, false)]), "goroutine %d", &want); err != nil {
				t.Error(err)
			}
			if got := goid.Get(); got != want {
				t.Errorf("goid.Get() = %d on goroutine %d", got, want)
			}
		})
	}
	all.Wait()
}
