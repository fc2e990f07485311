package environ_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/work"
)

func ExampleCleanupGroup() {
	var group environ.CleanupGroup
	env := environ.CallbackEnviron{
		CleanupGroup: &group,
		OnCancel:     func() { fmt.Println("freed") },
	}
	started := make(chan struct{})
	w, err := work.New(func(in *work.Instance, _ *work.Work) {
		close(started)
		<-in.Context().Done()
		fmt.Println("asked to stop")
	}, env)
	if err != nil {
		log.Fatal(err)
	}
	if err := w.Submit(); err != nil {
		log.Fatal(err)
	}
	<-started

	// One call closes every member, and returns when their callbacks have ended.
	if err := group.CloseMembers(context.Background(), true); err != nil {
		log.Fatal(err)
	}
	fmt.Println("closed:", errors.Is(w.Submit(), pool.ErrClosed))
	// Output:
	// asked to stop
	// freed
	// closed: true
}
