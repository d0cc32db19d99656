package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sortshuffle/sortshuffle/codec"
	"github.com/sortshuffle/sortshuffle/index"
	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/cli"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/internal/sparkblock"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

const bufferMemory = 64 << 20

// A source is the outputs that a command line names, and the way to read them.
type source struct {
	flags    cli.Flags
	stderr   io.Writer
	progress *cli.Progress
	budget   *memory.Budget

	sparkCodec spark.Codec // empty for native output
	keyFile    string
	only       optional

	key     []byte
	formats map[string]block.Format // by the compression's name
	types   map[string]*fieldType   // by the serializer's name
	outputs []*output
	faults  int // outputs that could not be opened or read
	gaps    int // shuffles that lack outputs
	store   *index.Store
	opening fileSet // whose files the store finds
}

// An output is a map output whose index is open.
type output struct {
	*index.Output
	files fileSet
}

// newSource defines the flags that inspect, verify and cat share.
func newSource(usage string, stderr io.Writer) *source {
	s := &source{flags: cli.NewFlags("shufflectl "+usage, stderr), stderr: stderr}
	s.formats, s.types = map[string]block.Format{}, map[string]*fieldType{}
	s.progress, s.budget = cli.NewProgress(stderr), memory.NewBudget(bufferMemory)
	s.store = index.OpenAt(func(id index.ID, suffix string) string { return s.opening.locate(id, suffix) })
	s.flags.StringVar((*string)(&s.sparkCodec), "spark", "", "read Spark's files, written with this `codec`: lz4, snappy, zstd, lzf or none")
	s.flags.StringVar(&s.keyFile, "key-file", "", "the `file` that holds the encryption key's 16, 24 or 32 bytes")
	s.flags.Var(&s.only, "shuffle", "take only the shuffle with this `ID`")
	return s
}

func (s *source) close() {
	s.progress.Clear()
	s.store.Close()
}

// startProgress shows how much of all the outputs' data is read, and returns its size.
func (s *source) startProgress(label string) (total int64) {
	for _, o := range s.outputs {
		total += o.Bytes
	}
	s.progress.Start(fmt.Sprint(label, " ", cli.Size(total)), total)
	return total
}

func (s *source) report(format string, args ...any) {
	s.progress.Clear()
	say(s.stderr, format, args...)
}

func (s *source) plain() bool { return s.sparkCodec != "" }

// open parses the command line and opens the outputs' indexes. It reports each one that fails, and goes on.
func (s *source) open(ctx context.Context, args []string) error {
	paths, err := s.flags.Parse(args)
	if err != nil {
		return err
	}
	if len(paths) == 0 {
		return errors.New("give a PATH: an index, a data file or a folder")
	}
	if err := s.prepare(); err != nil {
		return err
	}
	search, err := find(ctx, paths, s.stderr)
	if err != nil {
		return err
	}
	sets, err := search.outputs()
	if err != nil {
		return err
	}
	if sets = slices.DeleteFunc(sets, func(f fileSet) bool { return !s.only.allows(f.Shuffle) }); len(sets) == 0 {
		if s.only.set {
			return fmt.Errorf("shuffle %v has no output in %s", &s.only, strings.Join(paths, ", "))
		}
		return fmt.Errorf("there is no map output in %s; only that of a Config.Job outlives its manager", strings.Join(paths, ", "))
	}
	for _, files := range sets {
		if err := s.add(ctx, files); err != nil {
			return err
		}
	}
	if !search.named && s.faults == 0 {
		s.reportGaps(search.schemas)
	}
	return nil
}

// prepare checks the key and Spark's codec.
func (s *source) prepare() (err error) {
	if s.keyFile != "" {
		if s.key, err = readSecret(s.keyFile); err != nil {
			return err
		}
		if _, err := block.KeyID(s.key); err != nil {
			return fmt.Errorf("%s: %w", s.keyFile, err)
		}
	}
	if !s.plain() {
		return nil
	}
	s.formats[""], err = sparkblock.Format(s.budget, string(s.sparkCodec), s.key) // a plain index names no compression
	return err
}

// add opens an output. It fails only if going on is pointless.
func (s *source) add(ctx context.Context, files fileSet) error {
	const elsewhere = "if the shuffle has several directories, give them all"
	if err := files.checkRegular(); err != nil {
		s.fault(err)
		return ctx.Err()
	}
	s.opening = files
	indexPath := files.paths[index.IndexSuffix]
	o, err := s.store.Stat(files.ID, s.plain())
	switch {
	case err == nil:
		s.outputs = append(s.outputs, &output{o, files})
	case indexPath == "":
		s.fault(fmt.Errorf("%s has no index; %s", files.paths[index.DataSuffix], elsewhere))
	case errors.Is(err, shuffle.ErrMissing) && !files.has(index.DataSuffix):
		s.fault(fmt.Errorf("%s has no data file; %s", indexPath, elsewhere))
	default:
		if _, otherwise := s.store.Stat(files.ID, !s.plain()); otherwise != nil {
			s.fault(err)
		} else if s.plain() {
			return fmt.Errorf("%s is not one of Spark's: leave out -spark", indexPath)
		} else {
			return fmt.Errorf("%s holds only offsets: if Spark wrote it, add -spark with its codec, which is lz4 by default", indexPath)
		}
	}
	return ctx.Err()
}

// fault reports an output that is not sound.
func (s *source) fault(err error) {
	s.faults++
	s.report("%v", err)
}

// verdict is the command's error if there were faults or gaps.
func (s *source) verdict() error {
	if s.faults == 0 {
		return s.gapError()
	}
	return fmt.Errorf("found faults in %s", cli.Count(s.faults, "output"))
}

var compressions = []codec.Compression{codec.LZ4, codec.Snappy, codec.Zstd, codec.None}

// format returns how an output's records are stored.
func (s *source) format(o *output) (block.Format, error) {
	var key []byte
	if o.KeyID != "" {
		if id, _ := block.KeyID(s.key); id != o.KeyID { // prepare has checked the key
			return block.Format{}, fmt.Errorf("%s: %w: give its key with -key-file", o.DataPath, shuffle.ErrKey)
		}
		key = s.key
	}
	name := o.Compression + o.KeyID
	if format, ok := s.formats[name]; ok {
		return format, nil
	}
	i := slices.IndexFunc(compressions, func(c codec.Compression) bool { return c.Name() == o.Compression })
	if i < 0 {
		return block.Format{}, fmt.Errorf("%s has the compression %q, which only its own program can read", o.DataPath, o.Compression)
	}
	format, err := block.Native(s.budget, compressions[i], key)
	s.formats[name] = format
	return format, err
}
