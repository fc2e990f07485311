package serialpool_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/threadpool/threadpool/serialpool"
)

// A game's loop owns the thread, and gives uploads 4 ms of each frame.
func ExamplePool_RunPendingFor() {
	gpu, err := serialpool.New()
	if err != nil {
		log.Fatal(err)
	}

	const textures = 20
	uploaded, frames := 0, 0 // only the pool's thread touches these
	upload := func() {
		time.Sleep(2 * time.Millisecond)
		uploaded++
	}
	loadLevel := func() {
		for range textures {
			if err := gpu.Submit(upload); err != nil {
				log.Fatal(err)
			}
		}
	}
	drawFrame := func() {
		time.Sleep(time.Millisecond) // until the display is ready
		frames++
	}

	err = gpu.Call(context.Background(), func() error {
		go loadLevel()
		for uploaded < textures {
			if _, err := gpu.RunPendingFor(4 * time.Millisecond); err != nil {
				return err
			}
			drawFrame()
		}
		return nil
	})
	err = errors.Join(err, gpu.Close())
	fmt.Println("uploaded:", uploaded, err)
	fmt.Println("spread over ten frames or more:", frames >= 10)
	// Output:
	// uploaded: 20 <nil>
	// spread over ten frames or more: true
}
