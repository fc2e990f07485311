package main

import (
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/threadpool/threadpool/examples/internal/proof"
	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/serialpool"
)

// newWindow makes a message-only window that ends with the apartment's thread, and returns a function that posts it a
// message. Each one that is dispatched calls handle.
func newWindow(t *testing.T, sta *serialpool.Pool, handle func()) (post func()) {
	t.Helper()
	const hwndMessage, gwlpWndProc, wmApp = ^uintptr(2), ^uintptr(3), 0x8000
	procedure := windows.NewCallback(func(window, message, w, l uintptr) uintptr {
		if uint32(message) == wmApp {
			handle()
		}
		result, _, _ := user32.NewProc("DefWindowProcW").Call(window, message, w, l)
		return result
	})
	var window uintptr
	proof.On(t, sta, func() (err error) {
		class := windows.StringToUTF16Ptr("Static")
		window, _, err = user32.NewProc("CreateWindowExW").Call(0, uintptr(unsafe.Pointer(class)), 0, 0, 0, 0, 0, 0, hwndMessage, 0, 0, 0)
		if window == 0 {
			return err
		}
		if old, _, err := user32.NewProc("SetWindowLongPtrW").Call(window, gwlpWndProc, procedure); old == 0 {
			return err
		}
		return nil
	})
	postMessage := user32.NewProc("PostMessageW")
	return func() {
		if posted, _, err := postMessage.Call(window, wmApp, 0, 0); posted == 0 {
			t.Error(err)
		}
	}
}

// The pump is visited at most once for each callback, so it must dispatch several messages at each visit.
func TestMessagesKeepUpWithABusyPool(t *testing.T) {
	const messages, callbacks = 1000, 200
	sta, dispatched := start(t), 0
	post := newWindow(t, sta, func() { dispatched++ })
	result := make(chan int, 1)
	release := testkit.Hold(t, sta)
	for range messages {
		post()
	}
	for range callbacks {
		testkit.OK(t, sta.Submit(func() { time.Sleep(3 * time.Millisecond) })) // a load that outlasts the time between visits
	}
	testkit.OK(t, sta.Submit(func() { result <- dispatched }))
	release()
	if got := <-result; got != messages {
		t.Errorf("%d of %d messages were dispatched during %d callbacks", got, messages, callbacks)
	}
}

func TestCallbacksRunDuringAnEndlessFloodOfMessages(t *testing.T) {
	sta, flooding := start(t), make(chan struct{}, 1)
	var over atomic.Bool
	var post func()
	post = newWindow(t, sta, func() {
		if !over.Load() {
			post()
		}
		select {
		case flooding <- struct{}{}:
		default:
		}
	})
	defer over.Store(true)
	post()
	<-flooding
	var ran atomic.Bool
	testkit.OK(t, sta.Submit(func() { ran.Store(true) }))
	testkit.Eventually(t, "the callback", ran.Load)
}
