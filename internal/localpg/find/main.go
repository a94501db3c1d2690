// Command find prints the directory of the PostgreSQL programs that `hookwharf dev` and the tests would use.
package main

import (
	"fmt"
	"os"

	"github.com/hookwharf/hookwharf/internal/localpg"
)

func main() {
	dir, err := localpg.Find(0)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(dir)
}
