// Package fork runs work on other goroutines, and brings their errors and panics back.
package fork

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
)

// A Group is work that one goroutine starts and must wait for. The zero Group is empty.
type Group struct {
	running sync.WaitGroup
	ends    []*end
}

// An end is how some work ended.
type end struct {
	err   error
	abort func() // repeats a panic or an exit
}

// Go calls work on a new goroutine.
func (g *Group) Go(work func() error) {
	e := &end{abort: runtime.Goexit}
	g.ends = append(g.ends, e)
	g.running.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				traced := &tracedPanic{cause, debug.Stack()}
				e.abort = traced.rethrow
			}
		}()
		e.err, e.abort = work(), nil
	})
}

// Wait waits for all the work, empties the group, and returns the error of the first that failed, in the order started.
// If any panicked or exited its goroutine, the calling goroutine does the same.
func (g *Group) Wait() (err error) {
	ends := g.ends
	g.Abandon()
	for _, e := range ends {
		if e.abort != nil {
			e.abort()
		}
		err = cmp.Or(err, e.err)
	}
	return err
}

// Abandon is Wait for a caller that has failed already, and so need not hear how the work ended.
func (g *Group) Abandon() {
	g.running.Wait()
	g.ends = g.ends[:0]
}

// Join calls work(0) to work(n-1) at once, the first on the calling goroutine, and waits for all as a Group does.
func Join(n int, work func(i int) error) error {
	if n == 1 {
		return work(0)
	}
	var others Group
	defer others.Abandon() // if work(0) panics
	for i := 1; i < n; i++ {
		others.Go(func() error { return work(i) })
	}
	return cmp.Or(work(0), others.Wait())
}

// A tracedPanic is a panic with the stack of the goroutine on which it began.
type tracedPanic struct {
	cause any
	stack []byte
}

func (p *tracedPanic) Error() string { return fmt.Sprintf("%v\n\n%s", p.cause, p.stack) }

// RuntimeError makes it a runtime.Error, which are the only panics that are recovered in this form.
func (p *tracedPanic) RuntimeError() {}

func (p *tracedPanic) Unwrap() error {
	err, _ := p.cause.(error)
	return err
}

// rethrow panics with the first stack, which a crash then prints. A value that the program itself
// threw may be compared by whoever recovers it, so a second panic puts that value back on top.
func (p *tracedPanic) rethrow() {
	if _, byRuntime := p.cause.(runtime.Error); !byRuntime {
		defer panic(p.cause)
	}
	panic(p)
}
