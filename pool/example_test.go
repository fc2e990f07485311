package pool_test

import (
	"context"
	"fmt"
	"log"
	"sync/atomic"
	"time"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
)

// check stands for a program's own error handling.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	p, err := pool.New(pool.WithMaxWorkers(4))
	check(err)

	squares := make([]int, 6)
	for i := range squares {
		check(p.Submit(func() { squares[i] = i * i }))
	}
	check(p.Close()) // runs everything that was accepted
	fmt.Println(squares)
	// Output: [0 1 4 9 16 25]
}

func ExamplePool_SubmitPriority() {
	p, err := pool.New(pool.WithMaxWorkers(1))
	check(err)

	// These queue up while the only worker is busy submitting them.
	check(p.Submit(func() {
		for _, level := range []priority.Level{priority.Low, priority.Normal, priority.High} {
			check(p.SubmitPriority(level, func() { fmt.Println(level) }))
		}
	}))
	check(p.Wait(context.Background()))
	check(p.Close())
	// Output:
	// high
	// normal
	// low
}

// With a queue limit, SubmitContext slows a producer to the workers' pace.
func ExamplePool_SubmitContext() {
	p, err := pool.New(pool.WithMaxWorkers(2), pool.WithQueueLimit(4))
	check(err)

	var sum atomic.Int64
	for n := range int64(1000) {
		check(p.SubmitContext(context.Background(), priority.Normal, func() { sum.Add(n) }))
	}
	check(p.Close())
	fmt.Println(sum.Load())
	// Output: 499500
}

// A limit of 1 makes an ordered queue that owns no goroutine, so what only its
// callbacks touch needs no lock.
func ExamplePool_Limited() {
	account, err := pool.Default().Limited(1)
	check(err)

	balance := 0
	for _, amount := range []int{100, -30, 5} {
		check(account.Submit(func() {
			balance += amount
			fmt.Println(balance)
		}))
	}
	check(account.Wait(context.Background()))
	// Output:
	// 100
	// 70
	// 75
}

// When Shutdown runs out of patience, the pool's context tells callbacks to stop.
func ExamplePool_Shutdown() {
	p, err := pool.New()
	check(err)
	check(p.Submit(func() { <-p.Context().Done() }))

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
	defer cancel()
	fmt.Println(p.Shutdown(ctx))
	fmt.Println(p.Close())
	// Output:
	// context deadline exceeded
	// <nil>
}

func ExampleWithPanicHandler() {
	p, err := pool.New(pool.WithMaxWorkers(1), pool.WithPanicHandler(func(e *pool.PanicError) {
		fmt.Println("recovered:", e.Value)
	}))
	check(err)

	check(p.Submit(func() { panic("out of ink") }))
	check(p.Submit(func() { fmt.Println("still working") }))
	check(p.Close())
	// Output:
	// recovered: out of ink
	// still working
}

func ExampleWithThreadInit() {
	p, err := pool.New(
		pool.WithMaxWorkers(1),
		pool.WithThreadInit(func() error { fmt.Println("set the thread up"); return nil }),
		pool.WithThreadExit(func() { fmt.Println("tear it down") }),
	)
	check(err)

	check(p.Submit(func() { fmt.Println("use it") }))
	check(p.Close())
	// Output:
	// set the thread up
	// use it
	// tear it down
}
