package work_test

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/work"
)

// At most ten values are unfinished, and the producer waits for the rest, as it does in ants' Invoke.
func ExampleQueue_SubmitContext_backPressure() {
	ctx := context.Background()
	var sum atomic.Int64
	add := func(_ *work.Instance, n int64) { sum.Add(n) }

	q, err := work.NewQueue(add, environ.CallbackEnviron{}, work.WithCapacity(10))
	exitOn(err)
	for n := range int64(1000) {
		exitOn(q.SubmitContext(ctx, n)) // waits while ten are unfinished
	}
	exitOn(q.WaitForCallbacks(ctx, false))

	fmt.Println(sum.Load())
	// Output: 499500
}
