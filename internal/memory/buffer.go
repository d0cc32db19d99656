package memory

import (
	"unsafe"

	"github.com/sortshuffle/sortshuffle/internal/deep"
)

// A Buffer is pooled memory on loan to a consumer. The zero Buffer is empty.
type Buffer struct {
	Bytes   []byte
	account *Account
	slot    int
}

// Alloc returns a buffer of at least n bytes, whose content is arbitrary.
func (a *Account) Alloc(n int) Buffer {
	c, b := a.consumer, a.consumer.budget
	size := Size(n)
	b.mu.Lock()
	defer b.mu.Unlock()
	a.add(int64(size))
	bytes := b.take(size)
	if c.closed {
		return Buffer{Bytes: bytes}
	}
	slot := len(c.buffers)
	if last := len(c.vacant) - 1; last >= 0 {
		slot, c.vacant = c.vacant[last], c.vacant[:last]
		c.buffers[slot] = bytes
	} else {
		c.buffers = append(c.buffers, bytes)
	}
	return Buffer{bytes, a, slot}
}

// Ensure returns n bytes of the buffer. If it is too short, a longer one takes its place, and its content is lost.
func (a *Account) Ensure(buffer *Buffer, n int) []byte {
	if len(buffer.Bytes) < n {
		buffer.Free()
		*buffer = a.Alloc(n)
	}
	return buffer.Bytes[:n]
}

// Free keeps the memory for reuse, and empties the buffer. It is harmless after the consumer has closed.
func (buffer *Buffer) Free() {
	a, slot := buffer.account, buffer.slot
	*buffer = Buffer{}
	if a == nil {
		return
	}
	c, b := a.consumer, a.consumer.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if c.closed {
		return
	}
	bytes := c.buffers[slot]
	c.buffers[slot], c.vacant = nil, append(c.vacant, slot)
	a.add(-int64(len(bytes)))
	b.idle.put(bytes)
}

// An Array is a slice that counts against an account. The zero Array is empty.
type Array[T any] struct {
	Items   []T
	buffer  Buffer
	charged *Account // if the items hold pointers, which pooled bytes would hide from the collector
}

// Make returns an array of n items. If T holds no pointers they are pooled, and their content is arbitrary.
func Make[T any](a *Account, n int) Array[T] {
	size := SizeOf[T](n)
	if !deep.Flat[T]() {
		a.Charge(size)
		return Array[T]{Items: make([]T, n), charged: a}
	}
	buffer := a.Alloc(int(size))
	return Array[T]{Items: unsafe.Slice((*T)(unsafe.Pointer(&buffer.Bytes[0])), n), buffer: buffer}
}

// Size returns the bytes that the items take.
func (array *Array[T]) Size() int64 { return SizeOf[T](len(array.Items)) }

// Grow makes an array of items without pointers at least n long, and keeps the first so many.
func (array *Array[T]) Grow(a *Account, n, keep int) {
	if n <= len(array.Items) {
		return
	}
	grown := Make[T](a, Size(int(SizeOf[T](n)))/int(SizeOf[T](1)))
	copy(grown.Items, array.Items[:min(keep, len(array.Items))])
	array.Free()
	*array = grown
}

// Free gives the items back and empties the array.
func (array *Array[T]) Free() {
	if array.charged != nil {
		array.charged.Charge(-SizeOf[T](cap(array.Items)))
	}
	array.buffer.Free()
	*array = Array[T]{}
}

// SizeOf returns the bytes that n items take.
func SizeOf[T any](n int) int64 {
	var item T
	return int64(n) * int64(unsafe.Sizeof(item))
}
