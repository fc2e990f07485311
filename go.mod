module github.com/threadpool/threadpool

go 1.27.0

require (
	github.com/google/go-cmp v0.7.0
	github.com/petermattis/goid v0.0.0-20261202000921-637b57f4e54c
	go.uber.org/atomic v1.12.0
	go.uber.org/goleak v1.3.0
	golang.org/x/sys v0.51.0
	pgregory.net/rapid v1.3.0
)
