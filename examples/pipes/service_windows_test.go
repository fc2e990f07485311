package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"go.uber.org/goleak"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// started returns a service on an empty directory. Wine 8 cannot remove that of t.TempDir.
func started(t *testing.T) (s *service, dir, pipe string) {
	dir, err := os.MkdirTemp("", "pipes")
	must(t, err)
	t.Cleanup(func() { must(t, os.Remove(dir)) })
	pipe = `\\.\pipe\` + filepath.Base(dir)
	s, err = start(dir, pipe)
	must(t, err)
	return s, dir, pipe
}

type subscriber struct {
	*os.File
	lines *bufio.Reader
}

// subscribe returns once the service has greeted the client, and so has an instance of the pipe for the next.
func subscribe(t *testing.T, pipe string) subscriber {
	f, err := os.Open(pipe)
	must(t, err)
	t.Cleanup(func() { _ = f.Close() })
	c := subscriber{f, bufio.NewReader(f)}
	c.want(t, "watching\n", nil)
	return c
}

func (c subscriber) want(t *testing.T, line string, wantErr error) {
	t.Helper()
	if got, err := c.lines.ReadString('\n'); got != line || !errors.Is(err, wantErr) {
		t.Fatalf("read %q, %v; want %q, %v", got, err, line, wantErr)
	}
}

func TestEveryClientHearsOfEachChangeUntilItLeavesOrTheServiceStops(t *testing.T) {
	s, dir, pipe := started(t)
	clients := []subscriber{subscribe(t, pipe), subscribe(t, pipe), subscribe(t, pipe)}
	for round := range 2 {
		name := fmt.Sprint("file", round)
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
		for _, c := range clients {
			c.want(t, "added "+name+"\n", nil)
		}
		must(t, os.Remove(filepath.Join(dir, name)))
		for _, c := range clients {
			c.want(t, "removed "+name+"\n", nil)
		}
		must(t, clients[0].Close())
		clients = clients[1:]
	}
	must(t, s.shutdown(t.Context()))
	clients[0].want(t, "", io.EOF)
	if _, err := os.Open(pipe); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("opening the pipe after the shutdown gave %v", err)
	}
	if len(s.failed) > 0 {
		t.Error(<-s.failed)
	}
}

func TestAFailedStartLeavesNothingRunning(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	if _, err := start(os.TempDir(), "not a pipe"); err == nil {
		t.Error("the service started on a name that is no pipe's")
	}
}
