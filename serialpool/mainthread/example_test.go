package mainthread_test

import (
	"context"
	"fmt"
	"log"

	"github.com/threadpool/threadpool/serialpool"
	"github.com/threadpool/threadpool/serialpool/mainthread"
)

// Call Run from main. The rest of the program goes in its function, and reaches
// the main thread through the pool.
func ExampleRun() {
	err := mainthread.Run(func(ui *serialpool.Pool) error {
		fmt.Println("program on the main thread:", ui.OnThread())
		return ui.Call(context.Background(), func() error {
			fmt.Println("callback on the main thread:", ui.OnThread())
			return nil
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// program on the main thread: false
	// callback on the main thread: true
}
