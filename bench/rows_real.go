package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// realRows have loads that programs have: ours on default settings, the peers with a worker for each processor.
func realRows() []row {
	sides := func(l load) []side { return l.on(ourPool(defaultLimit), allPeers(perProc)...) }
	rows := []row{
		{name: "Hashing a source tree, for each file", sides: sides(items(hashFile)), size: 2000, skip: reusing},
		{name: "Decoding small JSON records", sides: sides(items(decodeRecord)), size: 20_000, skip: reusing},
	}
	for _, gap := range []time.Duration{time.Millisecond, 10 * time.Microsecond} {
		skip := reusing
		if gap < time.Millisecond {
			skip |= oneProc | busyCore // the producer spins between arrivals, and so needs a core to itself
		}
		for _, p := range []float64{50, 99} {
			rows = append(rows, row{
				name:  fmt.Sprintf("Records that arrive every %v, p%g delay", gap, p),
				sides: sides(arrivals(gap, p)), size: max(int(20*time.Millisecond/gap), 200), skip: skip,
			})
		}
	}
	return rows
}

// items submits a closure for each item, which captures its number, and awaits them with a WaitGroup.
func items(do func(i int) (ok bool)) load {
	return func(t *trial, c contender) {
		e := c.open(generousRoom)
		defer e.close()
		var pending sync.WaitGroup
		t.warmAndMeasure(func(n int) {
			pending.Add(n)
			for i := range n {
				e.submit(func() {
					if do(i) {
						t.done.add(1)
					}
					pending.Done()
				})
			}
			pending.Wait()
		})
	}
}

// sourceFiles are those of Go's own package net, and of the packages below it.
var sourceFiles = sync.OnceValue(func() (names []string) {
	root := strings.TrimSpace(string(must(exec.CommandContext(ctx, "go", "env", "GOROOT").Output())))
	check(filepath.WalkDir(filepath.Join(root, "src", "net"), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			names = append(names, name)
		}
		return err
	}))
	return names
})

func hashFile(i int) bool {
	names := sourceFiles()
	return sha256.Sum256(must(os.ReadFile(names[i%len(names)]))) != [sha256.Size]byte{}
}

var records = sync.OnceValue(func() (lines [256][]byte) {
	for i := range lines {
		lines[i] = fmt.Appendf(nil, `{"id":%d,"path":"/items/%d","status":200,"seconds":0.%d,"tags":["a","b"]}`, i, 37*i, i)
	}
	return lines
})

func decodeRecord(i int) bool {
	var record struct {
		ID, Status int
		Path       string
		Seconds    float64
		Tags       []string
	}
	lines := records()
	check(json.Unmarshal(lines[i%len(lines)], &record))
	return record.ID == i%len(lines)
}

// arrivals submits a record at each step of a clock, and takes a percentile of the time from then until it has been
// decoded. The producer sleeps between steps if they are long enough for that, and otherwise spins.
func arrivals(gap time.Duration, p float64) load {
	return func(t *trial, c contender) {
		e := c.open(generousRoom)
		defer e.close()
		delays := make([]float64, t.size)
		var pending sync.WaitGroup
		t.warmAndMeasure(func(n int) {
			pending.Add(n)
			for i, start := 0, time.Now(); i < n; i++ {
				due := gap * time.Duration(i)
				if gap >= time.Millisecond {
					time.Sleep(gap)
					due = time.Since(start)
				}
				for time.Since(start) < due {
					compute(1)
				}
				e.submit(func() {
					if decodeRecord(i) {
						t.done.add(1)
					}
					delays[i] = float64(time.Since(start) - due)
					pending.Done()
				})
			}
			pending.Wait()
		})
		t.figure = percentile(delays, p)
	}
}
