//go:build cgo && egl

package main

import (
	"image/color"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/threadpool/threadpool/examples/internal/proof"
	"github.com/threadpool/threadpool/serialpool"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T) *serialpool.Pool {
	t.Helper()
	renderer, err := newRenderer()
	if err != nil {
		proof.Missing(t, proof.EGL+": "+err.Error())
	}
	proof.CloseAtEnd(t, renderer)
	return renderer
}

func wantRendered(t *testing.T, renderer *serialpool.Pool, ink color.RGBA) {
	t.Helper()
	if pixel, err := render(t.Context(), renderer, ink); err != nil || pixel != ink {
		t.Errorf("drew %v, read %v, error %v", ink, pixel, err)
	}
}

func TestEveryGoroutineReadsBackItsOwnColour(t *testing.T) {
	renderer := start(t)
	var painters sync.WaitGroup
	for painter := range uint8(32) {
		painters.Go(func() {
			for frame := range uint8(20) {
				wantRendered(t, renderer, color.RGBA{R: painter, G: frame, B: 200, A: 255})
			}
		})
	}
	painters.Wait()
}

func TestWrongThreadReadsNothing(t *testing.T) {
	red := color.RGBA{R: 255, A: 255}
	wantRendered(t, start(t), red)
	proof.WrongThread(t, func() error {
		if pixel := drawTriangle(red); pixel != (color.RGBA{}) {
			t.Errorf("the wrong thread read %v, want zeros", pixel)
		}
		return nil
	})
}
