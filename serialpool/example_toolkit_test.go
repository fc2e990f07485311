package serialpool_test

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/serialpool"
)

// A toolkit stands for one such as GTK. It knows nothing of pools, and its dialogs run a loop of their own.
type toolkit struct {
	mu     sync.Mutex
	queue  []func()
	posted sync.Cond
}

func newToolkit() *toolkit {
	k := new(toolkit)
	k.posted.L = &k.mu
	return k
}

// Post is g_idle_add.
func (k *toolkit) Post(event func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.queue = append(k.queue, event)
	k.posted.Signal()
}

// Iterate is g_main_context_iteration.
func (k *toolkit) Iterate() {
	k.mu.Lock()
	for len(k.queue) == 0 {
		k.posted.Wait()
	}
	event := k.queue[0]
	k.queue = k.queue[1:]
	k.mu.Unlock()
	event()
}

// RunDialog is gtk_dialog_run.
func (k *toolkit) RunDialog(dismissed *bool) {
	for !*dismissed {
		k.Iterate()
	}
}

func newUI(kit *toolkit, opts ...pool.Option) (ui *serialpool.Pool, err error) {
	var posted atomic.Bool
	runPending := func() {
		posted.Store(false)
		_, _ = ui.RunPending() // fails only once the pool has closed
	}
	wake := func() {
		if !posted.Swap(true) {
			kit.Post(runPending)
		}
	}
	ui, err = serialpool.New(append(opts, serialpool.WithEventLoop(kit.Iterate, wake))...)
	return ui, err
}

// The loop of a toolkit's dialog cannot be changed, but it does handle the toolkit's events. So wake
// posts one that calls RunPending.
func ExampleWithEventLoop_toolkit() {
	kit := newToolkit()
	ui, err := newUI(kit)
	check(err)

	dismissed := false
	check(ui.Submit(func() {
		fmt.Println("the dialog opens")
		kit.RunDialog(&dismissed)
		fmt.Println("the dialog closes")
	}))
	check(ui.Submit(func() {
		fmt.Println("a callback runs meanwhile")
		dismissed = true
	}))
	check(ui.Close())
	// Output:
	// the dialog opens
	// a callback runs meanwhile
	// the dialog closes
}
