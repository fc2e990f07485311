package main

import (
	"bufio"
	"errors"
	"os"
	"runtime/trace"
)

// startTrace writes an execution trace to path until stop is called. With an
// empty path it does nothing.
func startTrace(path string) (stop func() error, err error) {
	if path == "" {
		return func() error { return nil }, nil
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, usagef("-trace: %w", err)
	}
	w := bufio.NewWriter(file) // keeps the write errors that package trace ignores
	if err := trace.Start(w); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return func() error {
		trace.Stop()
		return errors.Join(w.Flush(), file.Close())
	}, nil
}
