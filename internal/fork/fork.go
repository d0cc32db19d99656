// Package fork runs work on other goroutines, and brings their errors and panics back.
package fork

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
)

// A Result is how some work ended: with an error or none, by a panic, or by the exit of its goroutine.
type Result struct {
	err   error
	abort func() // repeats a panic or an exit
}

// Returned is the Result of work that returned err.
func Returned(err error) *Result { return &Result{err: err} }

// Run calls work on the calling goroutine, and keeps a panic for Get.
func (r *Result) Run(work func() error) {
	r.abort = runtime.Goexit
	defer func() {
		if cause := recover(); cause != nil {
			traced := &tracedPanic{cause, debug.Stack()}
			r.abort = traced.rethrow
		}
	}()
	r.err = work()
	r.abort = nil
}

// Failed reports whether the work did anything but return nil.
func (r *Result) Failed() bool { return r.err != nil || r.abort != nil }

// Get returns the work's error. If the work panicked or exited its goroutine, the calling goroutine does the same.
func (r *Result) Get() error {
	if r.abort != nil {
		r.abort()
	}
	return r.err
}

// A Group is work that one goroutine starts and must wait for. The zero Group is empty.
type Group struct {
	running sync.WaitGroup
	results []*Result
}

// Go calls work on a new goroutine.
func (g *Group) Go(work func() error) {
	r := new(Result)
	g.results = append(g.results, r)
	g.running.Go(func() { r.Run(work) })
}

// Wait waits for all the work, empties the group, gets each Result in the order started, and returns the first error.
func (g *Group) Wait() (err error) {
	results := g.results
	g.Abandon()
	for _, r := range results {
		err = cmp.Or(err, r.Get())
	}
	return err
}

// Abandon is Wait for a caller that has failed already, and so need not hear how the work ended.
func (g *Group) Abandon() {
	g.running.Wait()
	g.results = g.results[:0]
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
