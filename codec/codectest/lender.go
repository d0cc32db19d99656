package codectest

import (
	"bytes"
	"errors"
	"slices"
)

// A lender hands buffers to the code under test and then overwrites them, as a shuffle does. That spoils whatever
// still reads them, and shows up whatever still writes to them.
type lender struct{ buffers [][]byte }

const (
	filler = 0xA5
	prefix = "already here"
	ways   = 3 // in which appendEachWay appends
)

// copyOf lends a copy of b.
func (l *lender) copyOf(b []byte) []byte {
	l.buffers = append(l.buffers, slices.Clip(bytes.Clone(b)))
	return l.buffers[len(l.buffers)-1]
}

// reuseLast overwrites the last buffer that was lent.
func (l *lender) reuseLast() {
	last := l.buffers[len(l.buffers)-1]
	for i := range last {
		last[i] = filler
	}
}

// appendEachWay returns what appendTo adds to no buffer, to a full one, and to one with dirty room to spare.
func (l *lender) appendEachWay(appendTo func(dst []byte) ([]byte, error)) (appended [][]byte, _ error) {
	for way := range ways {
		var dst []byte
		switch way {
		case 1:
			dst = slices.Clip([]byte(prefix))
		case 2:
			dst = append([]byte(prefix), bytes.Repeat([]byte{filler}, 2*len(appended[0])+64)...)[:len(prefix)]
		}
		want := []byte(prefix[:len(dst)])
		out, err := appendTo(dst)
		if err != nil {
			return nil, err
		}
		if !bytes.HasPrefix(out, want) || !bytes.Equal(dst, want) {
			return nil, errors.New("the bytes that were already in dst are lost or changed")
		}
		appended = append(appended, bytes.Clone(out[len(dst):]))
		l.buffers = append(l.buffers, out)
		l.reuseLast()
	}
	return appended, nil
}

// checkUntouched checks that no buffer has been written to since it was overwritten.
func (l *lender) checkUntouched() error {
	for _, b := range l.buffers {
		if bytes.Count(b, []byte{filler}) != len(b) {
			return errors.New("a buffer is kept, and written to by a later call")
		}
	}
	return nil
}
