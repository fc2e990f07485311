//go:build cgo && egl

// Opengl lets many goroutines draw through one OpenGL context, which belongs to
// the thread that made it current.
package main

import (
	"context"
	"errors"
	"fmt"
	"image/color"
	"log"

	"golang.org/x/sync/errgroup"

	"github.com/threadpool/threadpool/pool"
	"github.com/threadpool/threadpool/serialpool"
)

func newRenderer() (*serialpool.Pool, error) {
	var gl glContext
	return serialpool.New(pool.WithThreadInit(gl.open), pool.WithThreadExit(gl.close))
}

// render may be called from any goroutine.
func render(ctx context.Context, renderer *serialpool.Pool, ink color.RGBA) (color.RGBA, error) {
	return serialpool.Eval(ctx, renderer, func() (color.RGBA, error) {
		return drawTriangle(ink), nil
	})
}

func main() {
	renderer, err := newRenderer()
	if err != nil {
		log.Fatal(err)
	}
	var painters errgroup.Group
	for i := range uint8(8) {
		painters.Go(func() error {
			ink := color.RGBA{R: 32 * i, G: 255 - 32*i, B: 128, A: 255}
			pixel, err := render(context.Background(), renderer, ink)
			fmt.Printf("goroutine %d drew %v and read %v\n", i, ink, pixel)
			return err
		})
	}
	if err := errors.Join(painters.Wait(), renderer.Close()); err != nil {
		log.Fatal(err)
	}
}
