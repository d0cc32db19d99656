package arrow

import (
	"errors"
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/sortshuffle/sortshuffle/shuffle"
)

// A builder makes one array out of columns, as the inverse of a flattener. It owns its parts until it is released.
type builder struct {
	allocator memory.Allocator
	buffers   []*memory.Buffer
	children  []arrow.ArrayData
	values    *array.Data // of a dictionary
}

var errManyValues = errors.New("a row has more different values than its dictionary's indices can tell apart")

// build returns an array of a type from its columns, which have n rows.
func build(allocator memory.Allocator, t arrow.DataType, columns []shuffle.Column, n int) (*array.Data, error) {
	b := builder{allocator: allocator}
	defer b.release()
	storage := storageOf(t)
	if layoutOf(storage) == nothing {
		return array.NewData(t, n, []*memory.Buffer{nil}, nil, n, 0), nil
	}
	nulls := b.addValidity(columns[0].Nulls)
	if err := b.addValues(storage, columns, n); err != nil {
		return nil, err
	}
	if b.values != nil {
		return array.NewDataWithDictionary(t, n, b.buffers, nulls, 0, b.values), nil
	}
	return array.NewData(t, n, b.buffers, b.children, nulls, 0), nil
}

func (b *builder) release() {
	for _, buffer := range b.buffers {
		if buffer != nil {
			buffer.Release()
		}
	}
	for _, child := range b.children {
		child.Release()
	}
	if b.values != nil {
		b.values.Release()
	}
}

// addBuffer returns a new buffer's n items, of any content.
func addBuffer[T arrow.FixedWidthType | arrow.ViewHeader](b *builder, n int) []T {
	buffer := memory.NewResizableBuffer(b.allocator)
	buffer.Resize(n * int(reflect.TypeFor[T]().Size()))
	b.buffers = append(b.buffers, buffer)
	return arrow.GetData[T](buffer.Bytes())
}

// addCopy adds a buffer with some items. Arrow's GoAllocator would first clear it, which takes as long as the copy.
// From 4 KiB on, Go's own allocations are aligned to 64 bytes as its are.
func addCopy[T byte | int32 | int64](b *builder, items []T) {
	if _, onHeap := b.allocator.(*memory.GoAllocator); onHeap && len(items) >= 4<<10 {
		b.buffers = append(b.buffers, memory.NewBufferBytes(arrow.GetBytes(slices.Clone(items))))
		return
	}
	copy(addBuffer[T](b, len(items)), items)
}

// addBitmap adds a buffer of n bits.
func (b *builder) addBitmap(n int, isSet func(i int) bool) (set int) {
	bits := addBuffer[byte](b, (n+7)/8)
	clear(bits)
	for i := range n {
		bits[i/8] |= byteOf(isSet(i)) << (i % 8)
	}
	return bitutil.CountSetBits(bits, 0, n)
}

// addValidity returns how many rows are null.
func (b *builder) addValidity(nulls []bool) int {
	if len(nulls) == 0 {
		b.buffers = append(b.buffers, nil)
		return 0
	}
	return len(nulls) - b.addBitmap(len(nulls), func(i int) bool { return !nulls[i] })
}

func (b *builder) addValues(t arrow.DataType, columns []shuffle.Column, n int) error {
	own := &columns[0]
	switch layoutOf(t) {
	case boolean:
		b.addBitmap(n, func(i int) bool { return own.Numbers[i] != 0 })
	case words:
		b.addWords(sizeOf(t), columns, n)
	case binary32, binary64:
		b.addOffsets(own.Offsets, layoutOf(t) == binary64)
		b.addBytes(own)
	case binaryView:
		b.addViews(own, n)
	case fixedBinary:
		return b.addFixedBinaries(own, n, sizeOf(t))
	case dictionary:
		return b.addDictionary(t, columns, n)
	case structure:
		return b.addFields(t, columns[1:], n)
	default:
		return b.addLists(t, own, n)
	}
	return nil
}

func (b *builder) addWords(size int, columns []shuffle.Column, n int) {
	switch numbers := columns[0].Numbers; size {
	case 1:
		narrow(addBuffer[int8](b, n), numbers)
	case 2:
		narrow(addBuffer[int16](b, n), numbers)
	case 4:
		narrow(addBuffer[int32](b, n), numbers)
	case 8:
		addCopy(b, numbers)
	default:
		values := addBuffer[int64](b, n*len(columns))
		for word, column := range columns {
			for i, v := range column.Numbers {
				values[i*len(columns)+word] = v
			}
		}
	}
}

func narrow[T int8 | int16 | int32](dst []T, src []int64) {
	for i, v := range src[:len(dst)] {
		dst[i] = T(v)
	}
}

// addOffsets adds some offsets, as from the first, in 32 bits or else in 64.
func (b *builder) addOffsets(offsets []int32, large bool) {
	switch {
	case large:
		rebase(addBuffer[int64](b, len(offsets)), offsets)
	case offsets[0] > 0:
		rebase(addBuffer[int32](b, len(offsets)), offsets)
	default:
		addCopy(b, offsets)
	}
}

func rebase[T int32 | int64](dst []T, offsets []int32) {
	for i, offset := range offsets {
		dst[i] = T(offset - offsets[0])
	}
}

func (b *builder) addChild(t arrow.DataType, columns []shuffle.Column, n int) error {
	child, err := build(b.allocator, t, columns, n)
	if err == nil {
		b.children = append(b.children, child)
	}
	return err
}

func (b *builder) addFields(t arrow.DataType, columns []shuffle.Column, n int) error {
	for _, field := range childrenOf(t) {
		count := len(widthsOf(field))
		if err := b.addChild(field, columns[:count], n); err != nil {
			return err
		}
		columns = columns[count:]
	}
	return nil
}

// addDictionary gives the batch a dictionary of its own, with each of its values once.
func (b *builder) addDictionary(t arrow.DataType, columns []shuffle.Column, n int) (err error) {
	valueType, indexType := childrenOf(t)[0], indexTypeOf(t)
	all := cells{columns, widthsOf(valueType)}
	distinct, known := newCells(all.widths, 0), map[string]int64{}
	indices := make([]int64, n)
	var key, cell []byte
	for i := range indices {
		if isNull(columns[0].Nulls, i) {
			continue
		}
		if len(columns) == 1 && all.widths[0] == variable {
			key = valueAt(&columns[0], i)
		} else {
			key = all.append(key[:0], i, i+1)
		}
		index, found := known[string(key)]
		if !found {
			cell = all.append(cell[:0], i, i+1)
			if _, err := distinct.add(len(known), cell); err != nil {
				return err
			}
			index = int64(len(known))
			known[string(key)] = index
		}
		indices[i] = index
	}
	if len(known) > mostValues(indexType) {
		return errManyValues
	}
	b.addWords(sizeOf(indexType), []shuffle.Column{{Numbers: indices}}, n)
	b.values, err = build(b.allocator, valueType, distinct.columns, len(known))
	return err
}

// mostValues returns how many a dictionary can have under a type of indices.
func mostValues(indexType arrow.DataType) int {
	bits := 8 * sizeOf(indexType)
	if !arrow.IsUnsignedInteger(indexType.ID()) {
		bits--
	}
	return 1 << min(bits, 30)
}
