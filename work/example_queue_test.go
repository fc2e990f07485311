package work_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/threadpool/threadpool/environ"
	"github.com/threadpool/threadpool/work"
)

func ExampleKeyedQueue_Retry() {
	busy := true
	send := func(account, message string) error {
		if busy {
			busy = false
			return errors.New("busy")
		}
		fmt.Println(account, message)
		return nil
	}

	var outbox *work.KeyedQueue[string, string]
	outbox, err := work.NewKeyedQueue(func(in *work.Instance, account, message string) {
		if send(account, message) != nil {
			exitOn(outbox.Retry(in, message, time.Millisecond)) // the account's later messages wait
		}
	}, environ.CallbackEnviron{}, work.WithKeyCapacity(100))
	exitOn(err)

	exitOn(outbox.Submit("a", "first"))
	exitOn(outbox.Submit("a", "second"))
	exitOn(outbox.WaitForCallbacks(context.Background(), false))
	// Output:
	// a first
	// a second
}
