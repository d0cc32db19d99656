package row

// Measure returns the size of the encoding at the start of src, or Malformed.
func (p *Program) Measure(src []byte) int { return p.measure(src, 0) }

func (p *Program) measure(src []byte, depth int) int {
	size := 0
	for i := 0; i < len(p.Steps) && size != Malformed; i++ {
		size = advance(size, p.Steps[i].measure(src[size:], depth))
	}
	return size
}

func (s *Step) measure(src []byte, depth int) (size int) {
	switch s.Op {
	case OpInt8, OpInt16, OpInt32, OpInt64:
		_, size = Signed.Read(src, s.Dir)
	case OpBool, OpUint8, OpUint16, OpUint32, OpUint64:
		_, size = Unsigned.Read(src, s.Dir)
	case OpFloat32:
		size = 4
	case OpFloat64:
		size = 8
	case OpString:
		size, _ = measureTerminated(src, s.Dir)
	case OpTime:
		_, size = ReadTime(src, s.Dir)
	case OpByteArray:
		size = s.Count
	case OpArray:
		size = s.measureEach(src, s.Count, depth)
	default:
		size = s.measureCounted(src, depth)
	}
	if size > len(src) {
		return Malformed
	}
	return size
}

func (s *Step) measureCounted(src []byte, depth int) int {
	count, size := Unsigned.Read(src, s.Dir)
	switch {
	case count == 0, s.Op == OpSlice && s.Elem.Size == 0:
		return size
	case uint64(count-1) > uint64(len(src)), depth > MaxDepth:
		return Malformed
	case s.Op == OpBytes, s.Op == OpOwnForm:
		return size + int(count-1)
	}
	return advance(size, s.measureEach(src[size:], int(count-1), depth+1))
}

func (s *Step) measureEach(src []byte, n, depth int) (size int) {
	for i := 0; i < n && size != Malformed; i++ {
		if s.key != nil {
			size = advance(size, s.key.measure(src[size:], depth))
		}
		if size != Malformed {
			size = advance(size, s.Elem.measure(src[size:], depth))
		}
	}
	return size
}
