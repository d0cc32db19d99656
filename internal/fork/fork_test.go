package fork_test

import (
	"cmp"
	"io"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/fork"
	"github.com/sortshuffle/sortshuffle/internal/testexec"
)

func TestJoinRunsAllAtOnceAndReturnsTheLowestError(t *testing.T) {
	for _, errs := range [][]error{{nil}, {io.EOF}, {nil, nil, nil}, {nil, io.EOF, io.ErrShortWrite}} {
		var started sync.WaitGroup
		started.Add(len(errs))
		assert.Equal(t, cmp.Or(errs...), fork.Join(len(errs), func(i int) error {
			started.Done()
			started.Wait()
			return errs[i]
		}))
	}
}

func TestPanicSurfacesInTheCallerOnceTheOthersHaveEnded(t *testing.T) {
	for panicking := range 3 {
		synctest.Test(t, func(t *testing.T) {
			var ended atomic.Int32
			assert.PanicsWithValue(t, "cause", func() {
				_ = fork.Join(3, func(i int) error {
					if i == panicking {
						panic("cause")
					}
					time.Sleep(time.Hour) // of the bubble's clock
					ended.Add(1)
					return io.EOF
				})
			})
			assert.EqualValues(t, 2, ended.Load())
		})
	}
}

func TestExitOfAWorkersGoroutineEndsTheCallers(t *testing.T) {
	var caller sync.WaitGroup
	returned := false
	caller.Go(func() {
		_ = fork.Join(2, func(i int) error {
			if i == 1 {
				runtime.Goexit()
			}
			return nil
		})
		returned = true
	})
	caller.Wait()
	assert.False(t, returned)
}

func throwOnAnotherGoroutine(throw func()) {
	_ = fork.Join(2, func(i int) error {
		if i == 1 {
			throw()
		}
		return nil
	})
}

func indexOutOfRange() { _ = []int{}[runtime.NumGoroutine()] }
func throwOwnValue()   { panic("cause") }

func TestRuntimeErrorIsRecoveredWithTheStackThatItBeganOn(t *testing.T) {
	defer func() {
		err, ok := recover().(runtime.Error)
		require.True(t, ok)
		assert.Regexp(t, "(?s)index out of range.*indexOutOfRange", err.Error())
	}()
	throwOnAnotherGoroutine(indexOutOfRange)
}

func TestCrashPrintsTheStackThatThePanicBeganOn(t *testing.T) {
	const variable = "FORK_TEST_CRASH"
	if os.Getenv(variable) != "" {
		go throwOnAnotherGoroutine(throwOwnValue)
		select {}
	}
	child := testexec.Command("-test.run=^" + t.Name() + "$")
	child.Env = append(os.Environ(), variable+"=1")
	output, err := child.CombinedOutput()
	require.Error(t, err)
	assert.Regexp(t, "(?s)panic: cause.*throwOwnValue", string(output))
}
