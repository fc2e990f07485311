package work_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

// A pipeline has a bounded queue for each stage, and all of them share one pool with no size.
func ExampleQueue_pipeline() {
	ctx := context.Background()
	p, err := pool.New()
	exitOn(err)
	var stored atomic.Int64
	names := strings.Fields(strings.Repeat("photo ", 1000))
	load := func(name string) []byte { return []byte(name) }
	save := func(_ *work.Instance, image []byte) { stored.Add(int64(len(image))) }

	saving, err := work.NewQueue(save, environ.CallbackEnviron{Pool: p}, work.WithCapacity(16))
	exitOn(err)
	loaders, err := p.Limited(8) // each holds an image while it waits for room
	exitOn(err)
	loading, err := work.NewQueue(func(in *work.Instance, name string) {
		exitOn(saving.SubmitContext(in.Context(), load(name)))
	}, environ.CallbackEnviron{Pool: loaders}, work.WithCapacity(1000))
	exitOn(err)

	for _, name := range names {
		exitOn(loading.SubmitContext(ctx, name))
	}
	exitOn(loading.WaitForCallbacks(ctx, false)) // the stages drain from first to last
	exitOn(saving.WaitForCallbacks(ctx, false))
	exitOn(p.Close())

	fmt.Println(stored.Load(), "bytes")
	// Output: 5000 bytes
}

// While two tenants compete for one pool, the paying one gets three quarters of its time.
func Example_shares() {
	p, err := pool.New(pool.WithMaxWorkers(20))
	exitOn(err)

	paying, err := p.Limited(20, pool.WithShare(3))
	exitOn(err)
	free, err := p.Limited(20) // a weight of 1
	exitOn(err)

	var served atomic.Int64
	for range 100 {
		exitOn(paying.Submit(func() { served.Add(1) }))
		exitOn(free.Submit(func() { served.Add(1) }))
	}
	exitOn(p.Close())
	fmt.Println(served.Load(), "served")
	// Output: 200 served
}
