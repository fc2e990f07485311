package serialpool_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/threadpool/threadpool/serialpool"
)

// check stands for a program's own error handling.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	p, err := serialpool.New()
	check(err)

	// These queue up while the thread is busy submitting them.
	check(p.Call(context.Background(), func() error {
		return errors.Join(
			p.Submit(func() { fmt.Println("save the file") }),
			p.SubmitHigh(func() { fmt.Println("redraw the window") }),
		)
	}))
	check(p.Close())
	// Output:
	// redraw the window
	// save the file
}

// Eval brings a value back from the thread. Nested calls run inline.
func ExampleEval() {
	p, err := serialpool.New()
	check(err)

	ctx := context.Background()
	width := func() (int, error) {
		return serialpool.Eval(ctx, p, func() (int, error) { return 640, nil })
	}
	title, err := serialpool.Eval(ctx, p, func() (string, error) {
		w, err := width()
		return fmt.Sprint(w, " pixels wide"), err
	})
	check(err)
	fmt.Println(title)
	check(p.Close())
	// Output: 640 pixels wide
}

// A channel stands for a window system's queue. There, wait and wake would be a
// pair such as glfwWaitEvents and glfwPostEmptyEvent.
func ExampleWithEventLoop() {
	keys, woken := make(chan string), make(chan struct{}, 1)
	wait := func() {
		select {
		case key := <-keys:
			fmt.Println("pressed", key)
		case <-woken:
		}
	}
	wake := func() {
		select {
		case woken <- struct{}{}:
		default: // the next wait will return already
		}
	}
	p, err := serialpool.New(serialpool.WithEventLoop(wait, wake))
	check(err)

	keys <- "Enter"
	check(p.Submit(func() { fmt.Println("ran a callback") }))
	check(p.Close())
	// Output:
	// pressed Enter
	// ran a callback
}

// A modal dialog keeps the thread, so its loop runs the pool's callbacks itself.
func ExamplePool_RunPending() {
	p, err := serialpool.New()
	check(err)

	check(p.Call(context.Background(), func() error {
		answer := ""
		check(p.Submit(func() { answer = "yes" }))
		for answer == "" {
			if _, err := p.RunPending(); err != nil {
				return err
			}
		}
		fmt.Println("the dialog closed with", answer)
		return nil
	}))
	check(p.Close())
	// Output: the dialog closed with yes
}
