package codec

import "fmt"

// Leading returns a function that cuts an encoded key down to its first fields, for a secondary sort: records are
// partitioned and grouped by those fields, and ordered by the whole key. The serializer must be an ordered [Struct].
// The function returns a prefix of its argument, and all of it if it is malformed.
func (s Serializer[T]) Leading(fields int) (func(encoded []byte) []byte, error) {
	t := s.info()
	switch {
	case t.err != nil:
		return nil, t.err
	case t.fields == nil:
		return nil, fmt.Errorf("codec: %q has no leading fields, as it is not an ordered struct", t.name)
	case fields < 1 || fields > len(t.fields):
		return nil, fmt.Errorf("codec: cannot take %d leading fields of a key that has %d", fields, len(t.fields))
	}
	leading := &program{}
	for _, field := range t.fields[:fields] {
		leading.steps = append(leading.steps, field.steps...)
	}
	return func(encoded []byte) []byte {
		if n := leading.measure(encoded); n != malformed {
			return encoded[:n]
		}
		return encoded
	}, nil
}

// measure returns the size of the encoding at the start of src. The program must be ordered.
func (p *program) measure(src []byte) int {
	size := 0
	for i := range p.steps {
		size = advance(size, p.steps[i].measure(src[size:]))
		if size == malformed || size > len(src) {
			return malformed
		}
	}
	return size
}

func (s *step) measure(src []byte) (size int) {
	switch s.op {
	case opInt8, opInt16, opInt32, opInt64:
		_, size = readInt(src, s.dir)
	case opFloat32:
		size = 4
	case opFloat64:
		size = 8
	case opString:
		size, _ = measureTerminated(src, s.dir)
	case opTime:
		_, size = readTime(src, s.dir)
	case opByteArray:
		size = s.count
	case opArray:
		for i := 0; i < s.count && size != malformed; i++ {
			size = advance(size, s.elem.measure(src[size:]))
		}
	default:
		_, size = readUint(src, s.dir)
	}
	return size
}
