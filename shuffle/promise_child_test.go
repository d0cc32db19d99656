package shuffle_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/testexec"
)

const childVariable = "SORTSHUFFLE_TEST_CHILD"

// A childProgram is a function that the test binary runs, in a process of its own, in place of its tests.
type childProgram string

var childPrograms = map[childProgram]func(args []string) error{}

func newChildProgram(name childProgram, main func(args []string) error) childProgram {
	childPrograms[name] = main
	return name
}

func TestMain(m *testing.M) {
	main := childPrograms[childProgram(os.Getenv(childVariable))]
	if main == nil {
		os.Exit(m.Run())
	}
	if err := main(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// A childProcess is a running childProgram. It is killed at the test's end.
type childProcess struct {
	*exec.Cmd
	input io.WriteCloser
	lines *bufio.Scanner
}

func (p childProgram) start(t testing.TB, args ...string) *childProcess {
	t.Helper()
	var err error
	c := &childProcess{Cmd: testexec.Command(args...)}
	c.Env, c.Stderr = append(os.Environ(), childVariable+"="+string(p), "GORACE=atexit_sleep_ms=0"), os.Stderr
	c.input, err = c.StdinPipe()
	require.NoError(t, err)
	output, err := c.StdoutPipe()
	require.NoError(t, err)
	c.lines = bufio.NewScanner(output)
	require.NoError(t, c.Start())
	t.Cleanup(func() { c.kill() })
	return c
}

// line waits for the child's next line of output.
func (c *childProcess) line(t testing.TB) string {
	t.Helper()
	require.True(t, c.lines.Scan(), "the child has ended")
	return c.lines.Text()
}

func (c *childProcess) rest() (lines []string) {
	for c.lines.Scan() {
		lines = append(lines, c.lines.Text())
	}
	return lines
}

// finish waits for the child to end well, and returns the rest of its output.
func (c *childProcess) finish(t testing.TB) []string {
	t.Helper()
	require.NoError(t, c.input.Close())
	lines := c.rest()
	require.NoError(t, c.Wait())
	return lines
}

// kill ends the child, if it runs, and returns the rest of its output.
func (c *childProcess) kill() []string {
	_ = c.Process.Kill()
	lines := c.rest()
	_ = c.Wait()
	return lines
}
