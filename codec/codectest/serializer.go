// Package codectest checks serializers and compressions, for use in the tests of those who write their own.
// Each function returns an error that describes the first fault it finds, or nil.
//
// Package partitionertest does the same for partitioners.
package codectest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sortshuffle/sortshuffle/codec"
)

// goroutines is how many goroutines repeat a check at once, which gives the race detector something to see.
const goroutines = 4

// TestSerializer checks that s returns each of the values, appends without harming or keeping its buffer, returns
// values that share no memory, fails rather than panics on a cut encoding, and can be used concurrently.
//
// equal tells whether a value came back right. If it is nil, [reflect.DeepEqual] does.
func TestSerializer[T any](s codec.Serializer[T], equal func(a, b T) bool, values ...T) error {
	if err := s.Err(); err != nil {
		return err
	}
	if len(values) == 0 {
		return errors.New("codectest: no values to test with")
	}
	if equal == nil {
		equal = func(a, b T) bool { return reflect.DeepEqual(a, b) }
	}
	return aloneThenTogether(func() error { return serializerCheck[T]{s, equal}.run(values) })
}

// TestKey is like [TestSerializer] for the key form of s, with compare to tell which keys are equal. It also checks
// that keys get the same bytes exactly when they are equal and, if s is ordered, that the bytes sort as compare
// does. Include keys that are equal but not identical, if there are any.
func TestKey[T any](s codec.Serializer[T], compare func(a, b T) int, keys ...T) error {
	key, err := s.Key()
	if err != nil {
		return err
	}
	if compare == nil {
		return errors.New("codectest: the comparison is nil")
	}
	if err := TestSerializer(key, func(a, b T) bool { return compare(a, b) == 0 }, keys...); err != nil {
		return err
	}
	const repeats = 16 // enough to catch an encoding that follows a map's order
	keys = slices.Repeat(keys, repeats)
	slices.SortStableFunc(keys, compare)
	var previous []byte
	owners := map[string]T{}
	for i, k := range keys {
		encoded, err := key.Append(nil, k)
		if err != nil {
			return fmt.Errorf("codectest: encoding %#v: %w", k, err)
		}
		if owner, ok := owners[string(encoded)]; ok && compare(owner, k) != 0 {
			return fmt.Errorf("codectest: the different keys %#v and %#v have the same encoding", owner, k)
		}
		if i > 0 {
			want, got := cmp.Compare(compare(keys[i-1], k), 0), bytes.Compare(previous, encoded)
			if want == 0 && got != 0 {
				return fmt.Errorf("codectest: not canonical: the equal keys %#v and %#v are encoded as %x and %x",
					keys[i-1], k, previous, encoded)
			}
			if key.Ordered() && want != got {
				return fmt.Errorf("codectest: not ordered: %#v is less than %#v, but they are encoded as %x and %x",
					keys[i-1], k, previous, encoded)
			}
		}
		previous, owners[string(encoded)] = encoded, k
	}
	return nil
}

// aloneThenTogether runs check once, then on several goroutines at once.
func aloneThenTogether(check func() error) error {
	if err := noPanic(check); err != nil {
		return fmt.Errorf("codectest: %w", err)
	}
	var group errgroup.Group
	for range goroutines {
		group.Go(func() error { return noPanic(check) })
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("codectest: on repeated, concurrent use: %w", err)
	}
	return nil
}

func noPanic(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return f()
}

type serializerCheck[T any] struct {
	s     codec.Serializer[T]
	equal func(a, b T) bool
}

func (c serializerCheck[T]) run(values []T) error {
	var lent lender
	var encodings [][]byte
	for _, v := range values {
		appended, err := lent.appendEachWay(func(dst []byte) ([]byte, error) { return c.s.Append(dst, v) })
		if err != nil {
			return fmt.Errorf("encoding %#v: %w", v, err)
		}
		encodings = append(encodings, appended...)
	}

	// Decoding backwards, and comparing only at the end, shows up state that is kept between values.
	decoded := make([]T, len(encodings))
	for i, encoded := range slices.Backward(encodings) {
		var err error
		if decoded[i], err = c.s.Decode(lent.copyOf(encoded)); err != nil {
			return fmt.Errorf("decoding %#v: %w", values[i/ways], err)
		}
		if want := values[i/ways]; !c.equal(want, decoded[i]) {
			return fmt.Errorf("%#v comes back as %#v", want, decoded[i])
		}
		lent.reuseLast()
	}
	for i, got := range decoded {
		if want := values[i/ways]; !c.equal(want, got) {
			return fmt.Errorf("the decoded %#v later changes to %#v, so it shares memory", want, got)
		}
	}
	for _, encoded := range encodings {
		if err := eachCut(encoded, func(cut []byte) error { _, _ = c.s.Decode(cut); return nil }); err != nil {
			return err
		}
	}
	return lent.checkUntouched()
}

// eachCut calls try with copies of some proper prefixes of b: all if it is short.
func eachCut(b []byte, try func(cut []byte) error) error {
	for n := len(b) - 1; n >= 0; n -= 1 + len(b)/64 {
		if err := noPanic(func() error { return try(slices.Clip(bytes.Clone(b[:n]))) }); err != nil {
			return fmt.Errorf("given the first %d of %d bytes: %w", n, len(b), err)
		}
	}
	return nil
}
