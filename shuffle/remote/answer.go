package remote

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/disk"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// minBulk is the size from which sendfile saves more than its system calls cost.
const minBulk = 64 << 10

// An answer is the server's side of one query. It goes over the outputs twice: for its length, and to send.
type answer struct {
	store *index.Store
	query
	sound   int    // how many of the outputs come before a failure
	failure error  // of the output after those
	ahead   []byte // lets neighbouring small segments share a read
}

// measure returns the answer's length.
func (a *answer) measure(ctx context.Context) (total int64) {
	for i, ref := range a.Outputs {
		size := int64(headerSize)
		p, err := a.open(i)
		if err == nil {
			err = p.each(func(segment index.Segment) error {
				messages := (segment.Length + maxBody - 1) / maxBody
				if p.isBulk(segment) {
					messages = 1
				}
				size += messages*headerSize + segment.Length
				return ctx.Err()
			})
		}
		if err != nil {
			a.failure = a.store.Explain(ref, err)
			return total + int64(headerSize+len(failureText(a.failure)))
		}
		a.sound, total = i+1, total+size
	}
	return total
}

// A portion is what a query wants of one output.
type portion struct {
	*index.Output
	scan  index.Scan
	start position
}

func (a *answer) open(i int) (p portion, err error) {
	if p.start = a.Start; i > 0 {
		p.start = position{Partition: a.From}
	}
	if p.Output, err = a.store.Output(a.Outputs[i]); err != nil {
		return p, err
	}
	if p.Partitions != a.Partitions {
		return p, fmt.Errorf("%w: its index has %d partitions, not %d", shuffle.ErrCorrupt, p.Partitions, a.Partitions)
	}
	p.scan, err = p.Scan(p.start.Partition, a.To)
	return p, err
}

func (p *portion) isBulk(segment index.Segment) bool { return !p.Plain && segment.Length >= minBulk }

// each calls f on each segment, less what comes before the start.
func (p *portion) each(f func(index.Segment) error) error {
	for skip := p.start.Offset; ; skip = 0 {
		segment, err := p.scan.Next()
		switch {
		case err != nil && err != io.EOF: //nolint:errorlint // only a bare one is the end
			return err
		case skip > 0 && (segment.Partition != p.start.Partition || skip >= segment.Length):
			return fmt.Errorf("partition %d has no byte %d", p.start.Partition, skip)
		case err != nil:
			return nil
		}
		segment.Offset, segment.Length = segment.Offset+skip, segment.Length-skip
		if err := f(segment); err != nil {
			return err
		}
	}
}

// send sends the outputs up to the first that fails, and then why. An answer that was merely cut would have the client
// take a server that cannot open a file for a lost one.
func (a *answer) send(out *sender) error {
	for i, ref := range a.Outputs[:a.sound] {
		if err := a.sendOutput(out, i); err != nil {
			return out.failure(a.store.Explain(ref, err)) // which also has the store look afresh next time
		}
	}
	if a.failure == nil {
		return nil
	}
	return out.failure(a.failure)
}

func (a *answer) sendOutput(out *sender, i int) error {
	p, err := a.open(i)
	if err != nil {
		return err
	}
	if a.ahead == nil && a.To-a.From > 1 {
		a.ahead = make([]byte, maxBody)
	}
	data := disk.Scan(p.Data, p.scan.Start, p.scan.End, a.ahead)
	var file *os.File // a descriptor of our own, since sendfile moves its offset
	defer func() { _ = file.Close() }()
	err = p.each(func(segment index.Segment) (err error) {
		if !p.isBulk(segment) {
			data.SkipTo(segment.Offset)
			return out.checked(segment, &data)
		}
		if file == nil {
			if file, err = os.Open(p.DataPath); err != nil {
				return err
			}
		}
		return out.bulk(segment, file)
	})
	if err != nil {
		return err
	}
	return out.message(message{kind: kindEnd}, nil)
}
