package codec

// AppendFunc and DecodeFunc return what Append and Decode call once they are inlined, for benchmarks.

func (s Serializer[T]) AppendFunc() func([]byte, T) ([]byte, error) { return s.appendTo }
func (s Serializer[T]) DecodeFunc() func([]byte) (T, error)         { return s.decode }
