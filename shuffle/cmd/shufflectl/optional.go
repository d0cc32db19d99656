package main

import (
	"errors"
	"strconv"
)

// An optional is a flag that picks one number out of all, if it is set.
type optional struct {
	n   int
	set bool
}

func (o *optional) allows(n int) bool { return !o.set || o.n == n }

func (o *optional) String() string { return strconv.Itoa(o.n) }

func (o *optional) Set(text string) (err error) {
	if o.n, err = strconv.Atoi(text); err != nil || o.n < 0 {
		return errors.New("want a number from 0 up")
	}
	o.set = true
	return nil
}
