// Package stacks reads the stacks of workers out of a goroutine dump, and tells the user's frames from this
// module's.
package stacks

import (
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Dump is the stacks of all goroutines at one moment, by id.
type Dump map[int64]string

// Take stops the world, as runtime.Stack does.
func Take() Dump {
	buf := make([]byte, 4096*(runtime.NumGoroutine()+1))
	n := runtime.Stack(buf, true)
	for n == len(buf) {
		buf = make([]byte, 4*len(buf))
		n = runtime.Stack(buf, true)
	}
	dump := Dump{}
	for record := range strings.SplitSeq(string(buf[:n]), "\n\n") {
		header, frames, _ := strings.Cut(record, "\n")
		number, _, _ := strings.Cut(strings.TrimPrefix(header, "goroutine "), " ")
		if id, err := strconv.ParseInt(number, 10, 64); err == nil {
			dump[id] = frames
		}
	}
	return dump
}

// Callback is where a worker's outermost callback is.
type Callback struct {
	Func  string // the user's function, or empty if the worker is not in one
	Stack string // from there inwards, without the arguments and offsets that would tell like stacks apart
	// BlockedIn is the public call in which it waits for a semaphore or a signal, if it does.
	BlockedIn string
}

type frame struct{ function, position string }

// Callback returns where a goroutine is. With guest above 0 it is for the callback that the goroutine runs as a pool's
// guest, where 1 is the outermost of those.
func (d Dump) Callback(goroutine int64, guest int) (c Callback) {
	frames := parse(d[goroutine])
	// After a Goexit a pinned worker's loop runs again, above the frames of the callback that called it.
	if main := slices.IndexFunc(frames, func(f frame) bool { return f.is("/sched.(*Worker).main") }); main >= 0 {
		frames = frames[:main]
	}
	outermost := func(fits func(frame) bool) (i int) {
		for i = len(frames) - 1; i >= 0 && !fits(frames[i]); {
			i--
		}
		return i
	}
	for range guest {
		frames = frames[:max(outermost(func(f frame) bool { return f.is("/sched.runAsGuest") }), 0)]
	}
	// An event loop's wait may run callbacks.
	if hook := outermost(func(f frame) bool { return f.is("/sched.(*Worker).Hook") }); hook > 0 && !slices.ContainsFunc(frames[hook:], frame.isRun) {
		frames = frames[:hook-1]
	}
	frames = frames[:max(outermost(frame.isRun), 0)]
	last := outermost(frame.isUsers)
	if last < 0 { // the callback is one of this module's methods
		last = outermost(func(f frame) bool { return !f.is(".Run") })
	}
	if frames = frames[:last+1]; last < 0 {
		return c
	}
	var text strings.Builder
	for _, f := range frames {
		text.WriteString(f.function + "\n\t" + f.position + "\n")
	}
	c = Callback{Func: strings.Clone(frames[len(frames)-1].function), Stack: text.String()}
	if i := slices.IndexFunc(frames, frame.blocks); i >= 0 {
		for i < last && !frames[i+1].isUsers() {
			i++
		}
		c.BlockedIn = strings.NewReplacer("(*", "", ")", "").Replace(path.Base(frames[i].function))
	}
	return c
}

// parse returns the frames, innermost first. Each is a line with a call and an indented one with a position.
func parse(stack string) (frames []frame) {
	var call string
	for line := range strings.Lines(stack) {
		line = strings.TrimSuffix(line, "\n")
		position, indented := strings.CutPrefix(line, "\t")
		if !indented {
			call = line
		} else if end := strings.LastIndex(call, "("); end > 0 && !strings.HasPrefix(call, "created by ") {
			position, _, _ = strings.Cut(position, " +0x")
			frames = append(frames, frame{call[:end], position})
		}
	}
	return frames
}

// moduleDir goes by files, because a closure that is inlined takes the name of its caller.
var moduleDir = func() string {
	_, file, _, _ := runtime.Caller(0)
	return strings.TrimSuffix(file, "internal/stacks/stacks.go")
}()

func (f frame) is(suffix string) bool { return strings.HasSuffix(f.function, suffix) }

func (f frame) isRun() bool { return f.is("/sched.(*Frame).run") }

func (f frame) isUsers() bool {
	file, inModule := strings.CutPrefix(f.position, moduleDir)
	dir, _, _ := strings.Cut(file, "/")
	ours := inModule && slices.Contains([]string{"internal", "environ", "pool", "serialpool", "work"}, dir)
	return !ours || strings.Contains(file, "_test.go:") || strings.Contains(file, "/testkit/")
}

func (f frame) blocks() bool { return f.is("/sema.(*Semaphore).Acquire") || f.is("/signal.Await") }
