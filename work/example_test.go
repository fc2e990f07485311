package work_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync/atomic"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/waitable"
)

func ExampleWork() {
	var runs atomic.Int32
	w, err := work.New(func(*work.Instance, *work.Work) { runs.Add(1) }, environ.CallbackEnviron{})
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(w.SubmitN(100), w.WaitForCallbacks(context.Background(), false), w.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(runs.Load(), "callbacks")
	// Output: 100 callbacks
}

func ExampleInstance_OnReturn() {
	done := make(chan struct{})
	err := work.Submit(func(in *work.Instance) {
		in.OnReturn(func() { close(done) })
		in.OnReturn(func() { fmt.Println("cleaning up") })
		fmt.Println("working")
	}, environ.CallbackEnviron{})
	if err != nil {
		log.Fatal(err)
	}
	<-done
	// Output:
	// working
	// cleaning up
}

func ExampleLocal() {
	// Each worker has a buffer of its own, so no lock guards it.
	scratch := work.NewLocal(
		func() (*bytes.Buffer, error) { return new(bytes.Buffer), nil },
		func(b *bytes.Buffer) { fmt.Println("the worker wrote", b) },
	)
	p, err := pool.New(pool.WithMaxWorkers(1))
	if err != nil {
		log.Fatal(err)
	}
	w, err := work.New(func(in *work.Instance, _ *work.Work) {
		if b, err := scratch.Get(in); err == nil {
			b.WriteString("ha")
		}
	}, environ.CallbackEnviron{Pool: p})
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(w.SubmitN(3), p.Close()); err != nil {
		log.Fatal(err)
	}
	// Output: the worker wrote hahaha
}

func ExampleTimer() {
	ticks, done := 0, make(chan error)
	timer, err := work.NewTimer(func(_ *work.Instance, timer *work.Timer) {
		ticks++
		fmt.Println("tick", ticks)
		if ticks == 3 {
			done <- timer.Close()
		}
	}, environ.CallbackEnviron{})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := timer.Set(work.Schedule{Period: time.Millisecond, NoOverlap: true}); err != nil {
		log.Fatal(err)
	}
	if err := <-done; err != nil {
		log.Fatal(err)
	}
	// Output:
	// tick 1
	// tick 2
	// tick 3
}

func ExampleWait() {
	ready, done := waitable.NewAutoResetEvent(), make(chan error)
	wait, err := work.NewWait(func(_ *work.Instance, wait *work.Wait, result work.WaitResult) {
		fmt.Println("in time:", result == work.Signaled)
		done <- wait.Close()
	}, environ.CallbackEnviron{})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := wait.Set(ready, time.Minute); err != nil {
		log.Fatal(err)
	}
	ready.Set()
	if err := <-done; err != nil {
		log.Fatal(err)
	}
	// Output: in time: true
}

func ExampleIO() {
	// Each completion starts the next read, so no worker waits for input.
	reader, err := work.NewIO(strings.NewReader("overlapped"), func(_ *work.Instance, reader *work.IO, c work.Completion) {
		if c.Err != nil {
			fmt.Println(c.Err)
			return
		}
		fmt.Printf("%s\n", c.Buf[:c.N])
		if err := reader.Read(c.Buf, nil); err != nil {
			log.Print(err)
		}
	}, environ.CallbackEnviron{})
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(reader.Read(make([]byte, 4), nil), reader.WaitForCallbacks(context.Background(), false), reader.Close()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// over
	// lapp
	// ed
	// EOF
}
