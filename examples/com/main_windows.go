// Com uses a COM object in a single-threaded apartment, which a serial pool's
// thread enters in its init hook and leaves in its exit hook. It needs no cgo.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/threadpool/threadpool/serialpool"
)

// roundTrip stores text in a new COM object and reads it back. It works only
// inside an apartment.
func roundTrip(text string) (string, error) {
	link, err := newShellLink()
	if err != nil {
		return "", err
	}
	defer link.release()
	if err := link.setDescription(text); err != nil {
		return "", err
	}
	return link.description()
}

func main() {
	sta, err := newApartment()
	if err != nil {
		log.Fatal(err)
	}
	text, err := serialpool.Eval(context.Background(), sta, func() (string, error) {
		return roundTrip("made in an apartment")
	})
	if err := errors.Join(err, sta.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println("the shortcut says:", text)
}
