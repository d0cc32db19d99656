package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/cli"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

const verifyUsage = `verify [flags] PATH...

Checks every index and block, and names the file, partition and offset of the first damage in each segment.`

func verify(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	s := newSource(verifyUsage, stderr)
	defer s.close()
	if err := s.open(ctx, args); err != nil {
		return err
	}
	total := s.startProgress("verifying")
	for _, o := range s.outputs {
		if err := s.verify(ctx, o); ctx.Err() != nil || errors.Is(err, shuffle.ErrKey) {
			return errors.Join(err, ctx.Err())
		} else if err != nil {
			s.fault(err)
		}
	}
	if err := s.verdict(); err != nil {
		return err
	}
	s.progress.Clear()
	_, err := fmt.Fprintf(stdout, "ok: %s, %v\n", cli.Count(len(s.outputs), "output"), cli.Size(total))
	return err
}

// verify reports each damaged segment of an output, and returns an error that sums the output up.
func (s *source) verify(ctx context.Context, o *output) error {
	r, err := s.newReader(ctx, o)
	if err != nil {
		return err
	}
	defer r.close()
	var records, damaged int64
	err = o.Each(func(segment index.Segment) (err error) {
		if o.Plain { // it need not hold rows
			_, err = r.rawSize(segment)
		} else {
			err = r.records(segment, func(_, _ []byte) error { records++; return nil })
		}
		if errors.Is(err, shuffle.ErrCorrupt) {
			damaged++
			s.report("%v", err)
			return nil
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case damaged > 0:
		return fmt.Errorf("%s has %s%s", o.DataPath, cli.Count(damaged, "damaged segment"), s.caveat())
	case o.Plain:
		return s.verifySums(ctx, o)
	case records != o.Records:
		return fmt.Errorf("%s has %s, and its index says %d", o.DataPath, cli.Count(records, "record"), o.Records)
	}
	return nil
}

// caveat is what to add to a report of damage.
func (s *source) caveat() string {
	if s.plain() {
		return ", unless Spark wrote it with another codec or key"
	}
	return ""
}

// verifySums compares an output of Spark's with its checksum file, which Spark itself sometimes gets wrong.
// Only LZ4 blocks have checks of their own, which can overrule that file or stand in for it.
func (s *source) verifySums(ctx context.Context, o *output) error {
	s.opening = o.files
	algorithm, err := spark.Verify(ctx, s.store, o.ID)
	switch checked := s.sparkCodec == spark.LZ4; {
	case errors.Is(err, spark.ErrChecksum) && checked:
		s.report("note: %s: every block is sound, but %v", o.DataPath, err)
	case err != nil:
		return fmt.Errorf("%s: %w", o.DataPath, err)
	case algorithm == spark.NoChecksum && !checked && o.Bytes > 0:
		s.report("note: %s has no checksum file, so damage may go unseen", o.DataPath)
	}
	return nil
}
