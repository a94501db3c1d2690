// Command hookwharf runs the webhook service, and is its command-line client.
package main

import (
	"os"

	"github.com/hookwharf/hookwharf/services/cmd/hookwharf/internal/cli"
)

func main() { os.Exit(cli.Main()) }
