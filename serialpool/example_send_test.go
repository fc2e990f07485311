package serialpool_test

import (
	"context"
	"fmt"
	"log"

	"github.com/threadpool/threadpool/serialpool"
)

// A thread serves nothing while it waits in Call. So where two threads send to each other, only one may wait: here the
// engine calls the user interface, which posts to the engine.
func Example_twoThreads() {
	ctx := context.Background()
	ui, err := serialpool.New()
	if err != nil {
		log.Fatal(err)
	}
	engine, err := serialpool.New()
	if err != nil {
		log.Fatal(err)
	}
	windowTitle := func() (string, error) { return "Untitled", nil }
	show := func(title string, err error) { fmt.Println("the engine saw:", title, err) }

	ask := func() error {
		return engine.Submit(func() {
			title, err := serialpool.Eval(ctx, ui, windowTitle) // ui is not waiting, so it can be called
			if err := ui.Submit(func() { show(title, err) }); err != nil {
				log.Print(err) // ui has closed
			}
		})
	}
	if err := ui.Call(ctx, ask); err != nil {
		log.Fatal(err)
	}
	for _, p := range []*serialpool.Pool{engine, ui} { // each finishes what it has accepted
		if err := p.Close(); err != nil {
			log.Fatal(err)
		}
	}
	// Output: the engine saw: Untitled <nil>
}
