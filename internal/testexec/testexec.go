// Package testexec lets a test run its own binary again.
package testexec

import (
	"os"
	"os/exec"
)

// Command returns a command for the running test binary. If $TEST_EXEC names the emulator that
// was given to go test's -exec, the command runs under that too.
func Command(args ...string) *exec.Cmd {
	if emulator := os.Getenv("TEST_EXEC"); emulator != "" {
		return exec.Command(emulator, append([]string{os.Args[0]}, args...)...)
	}
	return exec.Command(os.Args[0], args...)
}
