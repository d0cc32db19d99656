// Package cli is what this module's commands share: flags, signals, exit statuses and the terminal.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"
)

// A Command is a program, apart from its process. It must clean up and return once ctx ends.
type Command func(ctx context.Context, args []string, stdout, stderr io.Writer) error

// errFlags stands for a fault that package flag has already reported.
var errFlags = errors.New("bad flags")

// Main runs a command and exits. Ctrl-C or a hangup cancels it, and another, a second later, kills it.
func Main(name string, run Command) {
	// By default garbage may double the heap. A shuffle's pages hold no pointers, so collecting sooner costs little.
	debug.SetGCPercent(20)
	signal.Ignore(syscall.SIGPIPE) // so that a command piped into head lives to remove its files
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, func() { time.AfterFunc(time.Second, stop) }) // not at once: timeout(1) sends its signal twice
	os.Exit(run.status(ctx, name, os.Args[1:], os.Stdout, os.Stderr))
}

// status runs the command, reports its error, and returns the exit status that a shell expects.
func (run Command) status(ctx context.Context, name string, args []string, stdout, stderr io.Writer) int {
	switch err := run(ctx, args, stdout, stderr); {
	case err == nil, errors.Is(err, flag.ErrHelp):
		return 0
	case errors.Is(err, errFlags):
		return 2
	case errors.Is(err, syscall.EPIPE):
		return 141
	case ctx.Err() != nil:
		fmt.Fprintf(stderr, "%s: interrupted\n", name)
		return 130
	default:
		fmt.Fprintf(stderr, "%s: %s\n", name, Escape(err.Error()))
		return 1
	}
}

// Flags is a flag set that also takes flags after the other arguments, up to a "--".
type Flags struct{ *flag.FlagSet }

// NewFlags returns an empty set, whose help starts with usage.
func NewFlags(usage string, stderr io.Writer) Flags {
	f := flag.NewFlagSet("", flag.ContinueOnError)
	f.SetOutput(stderr)
	f.Usage = func() {
		fmt.Fprintf(stderr, "Usage: %s\n\n", usage)
		f.PrintDefaults()
	}
	return Flags{f}
}

// Parse sets the flags, and returns the other arguments.
func (f Flags) Parse(args []string) (others []string, err error) {
	for len(args) > 0 {
		if err := f.FlagSet.Parse(args); err != nil {
			return nil, errors.Join(errFlags, err)
		}
		parsed := len(args) - f.NArg()
		if f.NArg() == 0 || parsed > 0 && args[parsed-1] == "--" {
			return append(others, f.Args()...), nil
		}
		others, args = append(others, f.Arg(0)), f.Args()[1:]
	}
	return others, nil
}

// Size defines a flag for a number of bytes.
func (f Flags) Size(name string, value Size, usage string) *Size {
	f.Var(&value, name, usage)
	return &value
}
