module github.com/threadpool/threadpool

go 1.26.0

require (
	github.com/google/go-cmp v0.7.0
	go.uber.org/goleak v1.3.0
	golang.org/x/sys v0.50.0
	pgregory.net/rapid v1.3.0
)

require go.uber.org/atomic v1.12.0

require github.com/petermattis/goid v0.0.0-20261130150734-ea4830277a12
