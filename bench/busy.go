package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

const busyChildEnv = "THREADPOOL_BENCH_BUSY_CHILD"

// occupyCore starts a copy of this program that keeps one core busy. The copy
// exits when its standard input closes, so it ends with us however we end.
func occupyCore() (stop func() error, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	child := exec.Command(self)
	child.Env = append(os.Environ(), busyChildEnv+"=1")
	lifeline, err := child.StdinPipe()
	if err != nil {
		return nil, err
	}
	greeting, err := child.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := child.Start(); err != nil {
		return nil, err
	}
	stop = func() error { return errors.Join(lifeline.Close(), child.Wait()) }
	if _, err := greeting.Read(make([]byte, 1)); err != nil {
		return nil, errors.Join(fmt.Errorf("the busy process did not start: %w", err), stop())
	}
	return stop, nil
}

// serveAsBusyChild returns only if this process was not started by occupyCore.
func serveAsBusyChild() {
	if os.Getenv(busyChildEnv) == "" {
		return
	}
	go func() {
		for {
			compute(1 << 20)
		}
	}()
	must(os.Stdout.WriteString("\n"))
	must(io.Copy(io.Discard, os.Stdin))
	os.Exit(0)
}
