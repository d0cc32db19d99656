package spill

import (
	"crypto/cipher"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// AnyDir is for a run that is to be merged. It goes to any of the task's directories, and a large one comes in
// several pieces, each of which goes as soon as it is merged. So a merge needs little more disk than its result.
const AnyDir = -1

const minPiece = 4 << 20

// A Writer makes a run. Partitions come in rising order, and all as records or all as encoded blocks.
type Writer struct {
	// Blocks takes records, and emits their blocks to WriteEncoded.
	Blocks *block.Writer

	run       *Run
	inPieces  bool
	buffer    memory.Buffer
	buffered  []byte
	partition int
	start     int64         // of the open segment
	rawLength int64         // of the open segment
	stream    cipher.Stream // over the open segment, if the format has a cipher
}

// Write makes a run, in one of the task's directories, of what write adds. It leaves the set's Runs as they are.
func (s *Set) Write(dir int, write func(*Writer) error) (_ *Run, err error) {
	w := &Writer{run: &Run{set: s}, inPieces: dir == AnyDir, partition: -1}
	if w.Blocks, err = s.NewBlockWriter(w.WriteEncoded); err != nil {
		return nil, err
	}
	if w.run.Data, err = s.files.CreateIn(dir); err != nil {
		return nil, err
	}
	w.run.buffer = s.Memory.Work.Alloc(tableBuffer)
	w.buffer = s.Memory.Work.Alloc(s.Memory.Portion(32, 32<<10, 512<<10))
	w.run.table, w.buffered = w.run.buffer.Bytes[:0], w.buffer.Bytes[:0]
	defer w.buffer.Free()
	defer w.Blocks.Close()
	if err := write(w); err != nil {
		return nil, err
	}
	return w.finish()
}

// WriteEncoded adds encoded blocks to a partition.
func (w *Writer) WriteEncoded(partition int, encoded []byte, rawSize int) error {
	return w.fill(partition, int64(len(encoded)), int64(rawSize), func(space []byte) error {
		encoded = encoded[copy(space, encoded):]
		return nil
	})
}

// Copy adds a run's current segment to the same partition, through a buffer.
func (w *Writer) Copy(r *Reader) error {
	segment, err := w.run.set.Format.Decrypt(r.segment())
	if err != nil {
		return err
	}
	return w.fill(r.Partition, segment.Length, r.RawLength, func(space []byte) error { return block.ReadFull(segment.Reader, space) })
}

// CopyInKernel is Copy without the buffer, for a format with no cipher.
// It returns errors.ErrUnsupported if the kernel cannot do it, and Copy then does the rest.
func (w *Writer) CopyInKernel(r *Reader) error {
	const most = 16 << 20 // between two looks at the context
	if err := w.enter(r.Partition); err != nil {
		return err
	}
	for r.Length > 0 {
		if err := w.flush(); err != nil {
			return err
		}
		n, err := w.run.Data.AppendRange(r.file, r.data.Offset(), int(min(r.Length, most)))
		if err != nil {
			return err
		}
		r.data.SkipTo(r.data.Offset() + int64(n))
		r.Length -= int64(n)
	}
	w.rawLength += r.RawLength
	return nil
}

// fill adds n bytes to a partition, which read puts into the buffer piece by piece.
func (w *Writer) fill(partition int, n, rawLength int64, read func(space []byte) error) error {
	if err := w.enter(partition); err != nil {
		return err
	}
	w.rawLength += rawLength
	for n > 0 {
		if len(w.buffered) == cap(w.buffered) {
			if err := w.flush(); err != nil {
				return err
			}
		}
		start := len(w.buffered)
		w.buffered = w.buffered[:min(int64(start)+n, int64(cap(w.buffered)))]
		space := w.buffered[start:]
		if err := read(space); err != nil {
			return err
		}
		if w.stream != nil {
			w.stream.XORKeyStream(space, space)
		}
		n -= int64(len(space))
	}
	return nil
}

// enter makes partition the open segment's.
func (w *Writer) enter(partition int) error {
	if partition == w.partition {
		return nil
	}
	if err := w.leave(); err != nil {
		return err
	}
	if w.inPieces && w.start >= max(minPiece, w.run.earlierBytes/8) {
		if err := w.flush(); err != nil {
			return err
		}
		if err := w.run.addPiece(); err != nil {
			return err
		}
		w.start = 0
	}
	w.partition = partition
	if format := &w.run.set.Format; format.Cipher != nil {
		iv, stream := format.Encrypt()
		defer func() { w.stream = stream }()
		return w.WriteEncoded(partition, iv, 0)
	}
	return nil
}

func (w *Writer) leave() error {
	end := w.run.Data.Size() + int64(len(w.buffered))
	segment := Segment{w.partition, end - w.start, w.rawLength}
	w.start, w.rawLength, w.stream = end, 0, nil
	if segment.Length == 0 {
		return nil
	}
	return w.run.addSegment(segment)
}

func (w *Writer) flush() error {
	if err := w.run.set.Ctx.Err(); err != nil {
		return err
	}
	err := w.run.Data.Append(w.buffered)
	w.buffered = w.buffered[:0]
	return err
}

func (w *Writer) finish() (*Run, error) {
	if err := w.Blocks.Flush(); err != nil {
		return nil, err
	}
	if err := w.leave(); err != nil {
		return nil, err
	}
	w.run.Written = w.Blocks.Written
	w.run.DecodeMemory = 4*w.Blocks.BlockSize() + w.run.Written.Largest + int(memory.SizeOf[record.Span](record.BatchSize))
	if w.run.tableFile != nil {
		if err := w.run.flushTable(); err != nil {
			return nil, err
		}
	}
	return w.run, w.flush()
}
