module github.com/threadpool/threadpool/bench

go 1.27.0

require (
	github.com/alitto/pond/v2 v2.7.3
	github.com/bytedance/gopkg v0.2.0
	github.com/destel/rill v0.9.0
	github.com/gammazero/workerpool v1.3.0
	github.com/panjf2000/ants/v2 v2.12.1
	github.com/threadpool/threadpool v0.0.0
	github.com/sourcegraph/conc v0.3.0
	go.uber.org/goleak v1.3.0
	golang.org/x/sync v0.25.0
)

require (
	github.com/gammazero/deque v1.2.2 // indirect
	github.com/petermattis/goid v0.0.0-20261202000921-637b57f4e54c // indirect
	go.uber.org/atomic v1.12.0 // indirect
	go.uber.org/multierr v1.9.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
)

replace github.com/threadpool/threadpool => ../
