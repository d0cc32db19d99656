package pipeline

import "slices"

// dropBeyond passes on the items that may be among the first so many, by those that their part has had so far.
func dropBeyond[T any](s *step, input opener[T], limit int, encodeKey func([]byte, T) ([]byte, error)) opener[T] {
	const mostKeys, longestKey = 1 << 12, 256 // which keep its memory small
	if limit < 1 || limit > mostKeys {
		return input
	}
	drop := func(t *task, emit func(T) error) func(T) error {
		var least []string // keys, of which the first limit are sorted once full is set
		var key []byte
		full := false
		return func(item T) (err error) {
			t.at = s
			if key, err = encodeKey(key[:0], item); err != nil || full && string(key) >= least[limit-1] {
				return t.fail(s, err)
			}
			if len(key) <= longestKey {
				least = append(least, string(key))
			}
			if len(least) == 2*limit {
				slices.Sort(least)
				least, full = least[:limit], true
			}
			return emit(item)
		}
	}
	return func() (source[T], error) {
		in, err := input()
		kept := transformed(in, drop)
		kept.slice = in.slice // if many are kept, they are much like all
		return kept, err
	}
}
