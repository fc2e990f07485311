// Namespace gives one thread a host name of its own, in a new UTS namespace that
// no other goroutine ever enters. It needs CAP_SYS_ADMIN: run it as root, or
// under "unshare --map-root-user".
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"golang.org/x/sys/unix"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/serialpool"
)

// newSandbox needs no exit hook: the thread ends with the pool, and the
// namespace with the thread.
func newSandbox(hostname string) (*serialpool.Pool, error) {
	return serialpool.New(pool.WithThreadInit(func() error {
		if err := unix.Unshare(unix.CLONE_NEWUTS); err != nil {
			return fmt.Errorf("unshare: %w", err)
		}
		return unix.Sethostname([]byte(hostname))
	}))
}

func printHostname(where string) error {
	name, err := os.Hostname()
	fmt.Printf("%-32s %s\n", where, name)
	return err
}

func main() {
	sandbox, err := newSandbox("sandbox")
	if err != nil {
		log.Fatal(err)
	}
	err = sandbox.Call(context.Background(), func() error {
		escaped := make(chan error)
		go func() { escaped <- printHostname("in a go statement of a callback:") }()
		return errors.Join(<-escaped, printHostname("in the callback itself:"))
	})
	if err := errors.Join(err, printHostname("in main:"), sandbox.Close()); err != nil {
		log.Fatal(err)
	}
}
