package priority_test

import (
	"encoding/json"
	"fmt"
	"log"

	"github.com/threadpool/threadpool/priority"
)

func ExampleParse() {
	level, err := priority.Parse(" HIGH ")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(level, level > priority.Normal)
	// Output: high true
}

// A Level can be a field of a configuration file. One left out is Normal.
func ExampleLevel_UnmarshalText() {
	var config struct{ Backups, Requests priority.Level }
	if err := json.Unmarshal([]byte(`{"Backups": "low"}`), &config); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", config)
	// Output: {Backups:low Requests:normal}
}
