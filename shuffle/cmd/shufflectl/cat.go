package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/sortshuffle/sortshuffle/index"
)

const catUsage = `cat [flags] PATH...

Prints each record as a JSON array: its key and value, or the fields of a row of Spark's.
Records come by map output, then by partition, then as stored.`

func cat(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	s := newSource(catUsage, stderr)
	defer s.close()
	var partition optional
	s.flags.Var(&partition, "partition", "print only the partition with this `number`")
	schema := s.flags.String("schema", "", "the `types` of the key and value, or of a row's fields, such as string,long (default: as the index says, or else bytes)")
	if err := s.open(ctx, args); err != nil {
		return err
	}
	if s.faults > 0 {
		return s.verdict()
	}
	out := bufio.NewWriterSize(stdout, 64<<10)
	for _, o := range s.outputs {
		if err := s.cat(ctx, o, *schema, partition, out); err != nil {
			return cmp.Or(out.Flush(), err)
		}
	}
	if err := out.Flush(); err != nil {
		return err
	}
	s.noteDoubts()
	return s.gapError()
}

func (s *source) cat(ctx context.Context, o *output, schema string, partition optional, out io.Writer) error {
	if partition.set && partition.n >= o.Partitions {
		return fmt.Errorf("-partition is %d, and shuffle %d has partitions 0 to %d", partition.n, o.Shuffle, o.Partitions-1)
	}
	appendFields, err := s.newPrinter(o.Info, schema)
	if err != nil {
		return err
	}
	r, err := s.newReader(ctx, o)
	if err != nil {
		return err
	}
	defer r.close()
	line := []byte{'['}
	return o.Each(func(segment index.Segment) error {
		if !partition.allows(segment.Partition) {
			return nil
		}
		return r.records(segment, func(key, value []byte) (err error) {
			if line, err = appendFields(line[:1], key, value); err != nil {
				return r.blame(fmt.Errorf("a record does not fit the schema: %w", err))
			}
			line = append(line, "]\n"...)
			_, err = out.Write(line)
			return err
		})
	})
}
