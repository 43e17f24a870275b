// Command refgen writes the configuration reference to the file that its argument names.
package main

import (
	"log"
	"os"

	"example.com/bothy/server/ops/config"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: refgen FILE")
	}
	if err := os.WriteFile(os.Args[1], []byte(config.Reference()), 0o644); err != nil {
		log.Fatal(err)
	}
}
