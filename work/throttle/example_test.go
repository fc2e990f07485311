package throttle_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/work"
	"github.com/threadpool/threadpool/work/throttle"
)

func Example() {
	ctx := context.Background()
	s, err := throttle.New(1)
	if err != nil {
		log.Fatal(err)
	}
	if err := s.Acquire(ctx); err != nil {
		log.Fatal(err)
	}

	// Three requests arrive while the only slot is taken.
	var served sync.WaitGroup
	for request := range 3 {
		served.Add(1)
		err := s.Submit(ctx, environ.CallbackEnviron{}, func(*work.Instance, error) {
			defer served.Done()
			fmt.Println("request", request)
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	s.Release()
	served.Wait()
	// Output:
	// request 2
	// request 1
	// request 0
}
