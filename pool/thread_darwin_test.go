package pool_test

import (
	"errors"
	"testing"

	"github.com/threadpool/threadpool/internal/testkit"
	"github.com/threadpool/threadpool/pool"
)

func TestWithCPUsIsUnsupported(t *testing.T) {
	_, err := pool.New(pool.WithCPUs(0))
	testkit.Is(t, err, errors.ErrUnsupported)
}
