package shuffle_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/internal/faultfs"
	"github.com/sortshuffle/sortshuffle/partitioner"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

var (
	errInjected = errors.New("injected fault")
	errLater    = errors.New("a later injected fault")
	errPanicked = errors.New("injected panic")
)

// A fault strikes a task at its Nth file operation, or in the Nth call of one of the user's functions.
type fault struct {
	name       string
	inCallback bool
	lasting    bool // every later operation fails too, except that a removal works when it is tried again
	sampled    bool // the steps are too many to try each, so ever more are passed over
	want       error
	strike     func(*trial) error
}

var (
	failingOnce  = fault{name: "fault", want: errInjected, strike: func(*trial) error { return errInjected }}
	failingOn    = fault{name: "lasting-fault", lasting: true, want: errInjected, strike: failingOnce.strike}
	panicking    = fault{name: "panic", inCallback: true, want: errPanicked, strike: func(*trial) error { panic(errPanicked) }}
	cancellation = func(x *trial) error { x.cancel(); return nil }
	faults       = []fault{
		failingOnce,
		failingOn,
		{name: "cancel-in-operation", want: context.Canceled, strike: cancellation},
		{name: "cancel-in-callback", inCallback: true, want: context.Canceled, strike: cancellation},
		panicking,
		{name: "close-in-callback", inCallback: true, want: shuffle.ErrClosed, strike: func(x *trial) error { return x.rig.manager.Close() }},
	}
)

// A trial is one run of a task with one fault.
type trial struct {
	fault
	rig    *rig
	cancel func()

	mu      sync.Mutex
	armed   bool
	left    int // steps before the fault
	struck  bool
	op      faultfs.Op // that it struck
	removed map[string]bool
}

// everyStep runs trials with the fault at step 0, 1, 2 and so on, until one ends before its step.
// The bubble fails the test if a goroutine stays behind.
func everyStep(t *testing.T, m fault, try func(t *testing.T, x *trial)) {
	synctest.Test(t, func(t *testing.T) {
		var x *trial
		n, trials := 0, 0
		defer func() { t.Logf("%d steps; the last was %v", trials-1, x.op) }()
		for x == nil || x.struck {
			x = &trial{fault: m, left: n, removed: map[string]bool{}}
			n += stride()
			if m.sampled {
				n *= 4
			}
			trials++
			try(t, x)
		}
	})
}

// due needs x.mu.
func (x *trial) due() bool {
	if !x.armed || x.struck {
		return false
	}
	x.left--
	x.struck = x.left < 0
	return x.struck
}

func (x *trial) hasStruck() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.struck
}

func (x *trial) callback() {
	x.mu.Lock()
	due := x.inCallback && x.due()
	if x.mu.Unlock(); due {
		require.NoError(x.rig.t, x.strike(x))
	}
}

func (x *trial) operation(op faultfs.Op) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch {
	case x.inCallback:
	case x.due():
		x.op, x.removed[op.Path] = op, op.Kind == faultfs.Remove
		return x.strike(x)
	case x.struck && x.lasting && (op.Kind != faultfs.Remove || !x.removed[op.Path]):
		x.removed[op.Path] = x.removed[op.Path] || op.Kind == faultfs.Remove
		return errLater
	}
	return nil
}

// open makes the trial's rig, on which every function that a user can supply is a step.
func (x *trial) open(t *testing.T, disk *faultfs.FS, c shuffle.Config, d stringDependency) *rig {
	plain := d
	c.OnEvent = func(e shuffle.Event) {
		if e.Shuffle == d.ID {
			x.callback()
		}
	}
	d.Key = codec.Funcs("probed",
		func(dst []byte, s string) ([]byte, error) { x.callback(); return append(dst, s...), nil },
		func(src []byte) (string, error) { x.callback(); return string(src), nil }).DeclareOrdered()
	if d.Value.Relocatable() {
		d.Value = d.Key
	}
	d.Compression = probedCompression{x.callback}
	d.Partitioner = partitioner.Func("probed", d.Partitioner.Partitions(), func(key string) int {
		x.callback()
		return partitionOfRecord(plain, pair{Key: key})
	})
	if d.Combine != nil {
		d.Combine = func(a, b string) string { x.callback(); return plain.Combine(a, b) }
	}
	if d.Compare != nil {
		d.Compare = func(a, b string) int { x.callback(); return plain.Compare(a, b) }
	}
	x.rig = rigOn(t, disk, c, d)
	return x.rig
}

// probedCompression is Snappy that calls a function for each block.
type probedCompression struct{ probe func() }

type probedCompressor struct {
	codec.Compressor
	probe func()
}

func (probedCompression) Name() string { return "probed" }

func (c probedCompression) NewCompressor() (codec.Compressor, error) {
	inner, err := codec.Snappy.NewCompressor()
	return probedCompressor{inner, c.probe}, err
}

func (c probedCompressor) Compress(dst, src []byte) ([]byte, error) {
	c.probe()
	return c.Compressor.Compress(dst, src)
}

func (c probedCompressor) Decompress(dst, src []byte) error {
	c.probe()
	return c.Compressor.Decompress(dst, src)
}

// run runs a task under the fault, and returns its error or what it panicked with.
func (x *trial) run(disk *faultfs.FS, task func(context.Context) error) error {
	ctx, cancel := context.WithCancel(context.Background())
	x.arm(cancel)
	disk.Intercept(x.operation)
	defer func() {
		cancel()
		disk.Intercept(nil)
		x.arm(nil)
	}()
	return caught(func() error { return task(ctx) })
}

// arm lets the fault strike, and cancel with that function. Nil disarms it.
func (x *trial) arm(cancel func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.cancel, x.armed = cancel, cancel != nil
}

// caught returns an injected panic as an error.
func caught(f func() error) (err error) {
	defer func() {
		if cause := recover(); cause == errPanicked { //nolint:errorlint // the very value
			err = errPanicked
		} else if cause != nil {
			panic(cause)
		}
	}()
	return f()
}

// requireReported checks a task's outcome. It may finish in spite of a late cancellation,
// and of a failure to close or remove a file that it has done with.
func (x *trial) requireReported(t *testing.T, err error) {
	t.Helper()
	switch {
	case !x.struck:
		require.NoError(t, err)
	case (x.op.Kind == faultfs.Close || x.op.Kind == faultfs.Remove) && (err == nil || x.lasting):
	case err == nil:
		require.NotContains(t, []error{errInjected, errPanicked}, x.want, "the task ended well")
	default:
		require.ErrorIs(t, err, x.want)
		require.NotErrorIs(t, err, shuffle.ErrCorrupt)
		require.NotErrorIs(t, err, shuffle.ErrMissing)
	}
}

func (x *trial) closedManager() bool { return x.struck && errors.Is(x.want, shuffle.ErrClosed) }
