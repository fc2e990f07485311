package work_test

import (
	"context"
	"fmt"
	"image"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/work"
)

// However often a window is damaged while it is being drawn, it is redrawn once, over all of the damage.
func ExampleWithMerge() {
	drawing := make(chan struct{}, 2)
	vsync := make(chan struct{})

	redraw, err := work.NewKeyedQueue(func(_ *work.Instance, window string, damage image.Rectangle) {
		drawing <- struct{}{}
		<-vsync
		fmt.Println("drew", window, damage)
	}, environ.CallbackEnviron{}, work.WithMerge(image.Rectangle.Union))
	exitOn(err)

	exitOn(redraw.Submit("editor", image.Rect(0, 0, 640, 480)))
	<-drawing // A value that has started takes no more merges.

	exitOn(redraw.Submit("editor", image.Rect(10, 10, 20, 20)))
	exitOn(redraw.Submit("editor", image.Rect(20, 10, 30, 20)))
	exitOn(redraw.Submit("editor", image.Rect(10, 20, 20, 30)))
	fmt.Println("redraws pending:", redraw.Len())

	close(vsync)
	exitOn(redraw.WaitForCallbacks(context.Background(), false))
	// Output:
	// redraws pending: 1
	// drew editor (0,0)-(640,480)
	// drew editor (10,10)-(30,30)
}
