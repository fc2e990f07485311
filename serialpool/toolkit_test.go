package serialpool_test

import (
	"sync"
	"testing"
	"testing/synctest"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/priority"
	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/work"
)

// withToolkit runs test on the documented recipe, in a bubble, which deadlocks if a wake is lost.
func withToolkit(t *testing.T, test func(*testing.T, *serialpool.Pool, *toolkit), opts ...pool.Option) {
	synctest.Test(t, func(t *testing.T) {
		kit := newToolkit()
		ui, err := newUI(kit, opts...)
		testkit.OK(t, err)
		test(t, ui, kit)
		testkit.OK(t, ui.Close())
	})
}

// inDialogs runs test while two dialogs are open, one inside the other, for each way to open them.
func inDialogs(t *testing.T, test func(*testing.T, *serialpool.Pool), opts ...pool.Option) {
	for name, show := range map[string]func(*serialpool.Pool, *toolkit, func()) error{
		"from a callback": func(ui *serialpool.Pool, _ *toolkit, dialog func()) error { return ui.Submit(dialog) },
		"from an event":   func(_ *serialpool.Pool, kit *toolkit, dialog func()) error { kit.Post(dialog); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			withToolkit(t, func(t *testing.T, ui *serialpool.Pool, kit *toolkit) {
				dismissed, closed := false, new(testkit.Log)
				for _, name := range []string{"outer", "inner"} {
					testkit.OK(t, show(ui, kit, func() { kit.RunDialog(&dismissed); closed.Add(name) }))
					synctest.Wait()
				}
				test(t, ui)
				closed.Want(t)
				onThread(t, ui, func() { dismissed = true })
				synctest.Wait()
				closed.Want(t, "inner", "outer")
			}, opts...)
		})
	}
}

func TestToolkitsDialogServesEveryKindOfCallback(t *testing.T) {
	inDialogs(t, func(t *testing.T, ui *serialpool.Pool) {
		ran := 0 // only the thread touches it
		count := func() { ran++ }
		w, err := work.New(func(*work.Instance, *work.Work) { count() }, ui.Environ(priority.Low))
		testkit.OK(t, err)
		view, err := ui.Environ(priority.Normal).Pool.Limited(1)
		testkit.OK(t, err)
		var sources sync.WaitGroup
		for _, submit := range []func() error{
			w.Submit,
			func() error { return ui.Submit(count) },
			func() error { return view.Submit(count) },
			func() error { return ui.Call(t.Context(), func() error { count(); return nil }) },
		} {
			sources.Go(func() {
				for range 200 {
					testkit.Is(t, submit(), nil)
				}
			})
		}
		sources.Wait()
		synctest.Wait()
		equal(t, "callbacks run", ran, 800)
	})
}

func TestToolkitsDialogOutlastsACallbacksHandledPanic(t *testing.T) {
	inDialogs(t, func(t *testing.T, ui *serialpool.Pool) {
		testkit.OK(t, ui.Submit(func() { panic(errBoom) }))
		synctest.Wait()
		equal(t, "panics", ui.Stats().Panicked, 1)
	}, pool.WithPanicHandler(func(*pool.PanicError) {}))
}

func TestToolkitsQueueHoldsOneWakeHoweverBusyThePool(t *testing.T) {
	withToolkit(t, func(t *testing.T, ui *serialpool.Pool, kit *toolkit) {
		left, longest, dismissed := 1000, 0, false
		var again func()
		again = func() {
			kit.mu.Lock()
			longest = max(longest, len(kit.queue))
			kit.mu.Unlock()
			if left--; left > 0 {
				testkit.Is(t, ui.Submit(again), nil)
			} else {
				dismissed = true
			}
		}
		onThread(t, ui, func() {
			again()
			again()
			kit.RunDialog(&dismissed)
		})
		testkit.OK(t, ui.Wait(t.Context()))
		equal(t, "most events in the toolkit's queue", longest, 1)
	})
}
