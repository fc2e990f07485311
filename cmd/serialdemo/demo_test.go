package main

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/priority"
)

// unhurried lets its workers take each callback before the next is submitted.
type unhurried struct{ pinnedPool }

func (p unhurried) SubmitPriority(level priority.Level, fn func()) error {
	defer synctest.Wait()
	return p.pinnedPool.SubmitPriority(level, fn)
}

func TestOnlyLiveLetsANormalCallbackGoFirst(t *testing.T) {
	for live, want := range map[bool][]string{
		false: {"high", "high", "normal", "normal"},
		true:  {"normal", "high", "normal", "high"},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, err := newPinnedPool(1)
			testkit.OK(t, err)
			var log testkit.Log
			cfg := config{n: 2, workers: 1, live: live}
			testkit.Is(t, queue(cfg, unhurried{p}, func(level priority.Level) { log.Add(level.String()) }), nil)
			testkit.OK(t, p.Close())
			log.Want(t, want...)
		})
	}
}

// The closing line comes from what happened, so it cannot hide a wrong order.
func Example_conclusion() {
	spans := []span{
		{level: priority.Normal, thread: 7},
		{level: priority.High, thread: 7},
		{level: priority.Low, thread: 7},
		{level: priority.Normal, thread: 7},
	}
	fmt.Print(conclusion(spans, false))
	fmt.Print(conclusion(spans, true))
	spans[0].thread = 8
	fmt.Print(conclusion(spans, false))
	// Output:
	// All 4 callbacks ran on one pinned thread, 2 of them ahead of a higher priority.
	// All 4 callbacks ran on one pinned thread, 2 of them ahead of a higher priority: a free worker does not wait for what is yet to be queued.
	// All 4 callbacks ran on 2 pinned threads, 2 of them ahead of a higher priority: workers take callbacks in priority order, but then race to print.
}
