package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/internal/testkit"
)

// asCommand, in the environment, turns the test binary into serialdemo.
const asCommand = "SERIALDEMO_RUN_MAIN"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	goleak.VerifyTestMain(m)
}

// demo runs the command, checks its exit status, and returns what it wrote.
func demo(ctx context.Context, t *testing.T, wantStatus int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	if status := run(ctx, args, &out, &errOut); status != wantStatus {
		t.Errorf("serialdemo %q: status %d, want %d; stderr: %s", args, status, wantStatus, &errOut)
	}
	return out.String(), errOut.String()
}

var threadID = regexp.MustCompile(`(?m) [1-9]\d*$`)

// wantOutput compares output with an expected file. Thread ids differ from run
// to run, so they are counted and then masked.
func wantOutput(t *testing.T, output, name string, wantThreads int) {
	t.Helper()
	ids := slices.Compact(slices.Sorted(slices.Values(threadID.FindAllString(output, -1))))
	if len(ids) != wantThreads {
		t.Errorf("thread ids = %q, want %d of them", ids, wantThreads)
	}
	file, err := os.ReadFile(filepath.Join("..", "..", "testdata", "serialdemo", name+".txt"))
	testkit.OK(t, err)
	want := strings.ReplaceAll(string(file), "\r\n", "\n") // as git may check it out on Windows
	if diff := cmp.Diff(want, threadID.ReplaceAllString(output, " <thread id>")); diff != "" {
		t.Errorf("output differs from %s.txt (-want +got):\n%s", name, diff)
	}
}

func TestNoFlagsShowHighBeforeNormalOnOneThread(t *testing.T) {
	stdout, _ := demo(t.Context(), t, exitOK)
	wantOutput(t, stdout, "default", 1)
}

func TestFlagsVaryTheExperiment(t *testing.T) {
	for _, test := range []struct {
		name, args string
		threads    int
	}{
		{"help", "-h", 0},
		{"low", "-n 3 -low", 1},
		{"timeline", "-n 2 -low -sleep 10ms -timeline", 1},
		{"workers", "-n 6 -workers 3 -sleep 10ms -timeline", 3},
	} {
		t.Run(test.name, func(t *testing.T) {
			// On a fake clock the workers keep in step and the chart is exact.
			synctest.Test(t, func(t *testing.T) {
				stdout, _ := demo(t.Context(), t, exitOK, strings.Fields(test.args)...)
				wantOutput(t, stdout, test.name, test.threads)
			})
		})
	}
}

func TestLiveRunsEveryCallback(t *testing.T) {
	stdout, _ := demo(t.Context(), t, exitOK, "-live", "-n", "50")
	for text, want := range map[string]int{"high: ": 50, "normal: ": 50, "All 100 callbacks ran on one pinned thread": 1} {
		if got := strings.Count(stdout, text); got != want {
			t.Errorf("%q appears %d times, want %d", text, got, want)
		}
	}
}

func TestTraceNamesEachPriority(t *testing.T) {
	file, err := os.CreateTemp("", "serialdemo-*.trace")
	testkit.OK(t, err)
	testkit.OK(t, file.Close())
	t.Cleanup(func() { testkit.OK(t, os.Remove(file.Name())) })

	stdout, _ := demo(t.Context(), t, exitOK, "-trace", file.Name())
	wantOutput(t, stdout, "default", 1)
	trace, err := os.ReadFile(file.Name())
	testkit.OK(t, err)
	// The format puts a string's length in front of it.
	for _, want := range []string{" trace\x00", "\x04high", "\x06normal"} {
		if !bytes.Contains(trace, []byte(want)) {
			t.Errorf("the trace lacks %q", want)
		}
	}
}

func TestBadFlagExitsTwoAndNamesTheCause(t *testing.T) {
	for args, cause := range map[string]string{
		"-bogus":               "not defined: -bogus",
		"stray":                `unexpected argument "stray"`,
		"-n ten":               `invalid value "ten" for flag -n`,
		"-n 0":                 "-n 0: must be from 1 to 1000000",
		"-n 1000001":           "-n 1000001: must be from 1 to 1000000",
		"-workers 0":           "-workers 0: must be at least 1",
		"-workers 5000":        "-workers 5000: pool.New: too many threads: 5000 pinned threads wanted",
		"-sleep 5":             `invalid value "5" for flag -sleep`,
		"-sleep -1s":           "-sleep -1s: must not be negative",
		"-trace":               "needs an argument: -trace",
		"-trace missing/trace": "-trace: open missing/trace",
	} {
		stdout, stderr := demo(t.Context(), t, exitUsage, strings.Fields(args)...)
		if stdout != "" || !strings.Contains(stderr, cause) {
			t.Errorf("serialdemo %s: stdout %q, stderr %q; want only an error with %q", args, stdout, stderr, cause)
		}
	}
}

func TestFailureToPrintExitsOne(t *testing.T) {
	r, w := io.Pipe()
	testkit.OK(t, r.CloseWithError(errors.New("disk full")))
	var stderr strings.Builder
	if status := run(t.Context(), nil, w, &stderr); status != exitFailure || stderr.String() != "serialdemo: disk full\n" {
		t.Errorf("status %d, stderr %q; want 1 and the write error", status, &stderr)
	}
}

func TestInterruptionCancelsWhatIsPending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, interrupt := context.WithCancel(t.Context())
		time.AfterFunc(2500*time.Millisecond, interrupt)
		stdout, _ := demo(ctx, t, exitInterrupted, "-sleep", "1s", "-timeline")
		wantOutput(t, stdout, "interrupted", 1)
	})
}

func TestCtrlCInterruptsTheProcess(t *testing.T) {
	testkit.MayFork(t)
	if runtime.GOOS == "windows" {
		t.Skip("os.Process cannot send Ctrl-C on Windows")
	}
	self, err := os.Executable()
	testkit.OK(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-sleep", "1m")
	cmd.Env = append(os.Environ(), asCommand+"=1")
	pipe, err := cmd.StdoutPipe()
	testkit.OK(t, err)
	if err := cmd.Start(); err != nil {
		t.Skipf("cannot start a subprocess here: %v", err)
	}

	stdout := bufio.NewReader(pipe)
	_, err = stdout.Peek(1) // the first callback is running
	testkit.OK(t, err)
	testkit.OK(t, cmd.Process.Signal(os.Interrupt))
	output, err := io.ReadAll(stdout)
	testkit.OK(t, err)
	wantOutput(t, string(output), "ctrl-c", 1)
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitInterrupted {
		t.Errorf("the process ended with %v, want status %d", err, exitInterrupted)
	}
}
