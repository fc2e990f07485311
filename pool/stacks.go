package pool

import (
	"bytes"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// takeDump returns the stacks of all goroutines, by id. It stops the world, and takes as much memory as package pprof's
// dump would; but that one is cut short at 64 MiB.
func takeDump() map[int64][]byte {
	var text []byte
	for size := 1 << 20; len(text) == cap(text); size *= 2 {
		text = make([]byte, size)
		text = text[:runtime.Stack(text, true)]
	}
	dump := map[int64][]byte{}
	for record := range bytes.SplitSeq(text, []byte("\n\n")) {
		header, stack, _ := bytes.Cut(record, []byte("\n"))
		number, _, _ := bytes.Cut(bytes.TrimPrefix(header, []byte("goroutine ")), []byte(" "))
		if id, err := strconv.ParseInt(string(number), 10, 64); err == nil {
			dump[id] = stack
		}
	}
	return dump
}

// functionAt returns the name that a stack trace has for the function whose code is at an address.
func functionAt(code uintptr) string {
	return strings.TrimSuffix(runtime.FuncForPC(code).Name(), "-fm") // the wrapper of a method value
}

// frame is a call in a stack, without the arguments and offsets that would tell like stacks apart.
type frame struct{ function, position string }

// callbackFrames returns the frames from the innermost one out to that of the callback's function. A dump leaves out the
// middle of a deep stack, so they may go on to the worker's.
func callbackFrames(stack []byte, function string) (frames []frame) {
	var call string
	for line := range strings.Lines(string(stack)) {
		line = strings.TrimSuffix(line, "\n")
		// What follows these is another goroutine's, or on a pinned worker an earlier callback's that called Goexit.
		if strings.HasPrefix(line, "created by ") || strings.Contains(line, "/sched.(*Worker).main(") {
			break
		}
		if position, indented := strings.CutPrefix(line, "\t"); indented {
			position, _, _ = strings.Cut(position, " +0x")
			frames = append(frames, frame{call, position})
		} else {
			call = line[:max(strings.LastIndex(line, "("), 0)]
		}
	}
	for i, f := range slices.Backward(frames) {
		if f.function == function {
			return frames[:i+1]
		}
	}
	return frames
}

// format lays out frames as a stack trace does.
func format(frames []frame) string {
	var text strings.Builder
	for _, f := range frames {
		text.WriteString(f.function + "\n\t" + f.position + "\n")
	}
	return text.String()
}

// blockedIn returns the public call in which the frames wait for a semaphore or an event, if they do. Anybody could end
// such a wait, so the pool is not told of it.
func blockedIn(frames []frame) string {
	for _, f := range frames {
		for _, call := range []string{"throttle.(*Semaphore).Acquire", "waitable.(*Semaphore).Wait", "waitable.(*Event).Wait"} {
			if strings.HasSuffix(f.function, "/work/"+call) {
				return strings.NewReplacer("(*", "", ")", "").Replace(call)
			}
		}
	}
	return ""
}
