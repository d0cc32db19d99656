package pipeline

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/sortshuffle/sortshuffle/internal/textfile"
	"github.com/sortshuffle/sortshuffle/shuffle"
)

// Lines returns the lines of some text files, in order and without their LF or CRLF. An empty line is an empty string.
// A byte-order mark is dropped, and UTF-16 that has one comes as UTF-8. A line may take 512 MiB.
// Large files are read by several cores, and small ones share a task.
func Lines(paths ...string) Dataset[string] {
	paths = slices.Clone(paths)
	identify := func(r *run) string { return r.describeFiles(paths) }
	return newDataset(step{kind: "Lines", identify: identify}, func(r *run, s *step) opener[string] {
		return sync.OnceValues(func() (source[string], error) {
			parts, bytes, err := r.divideFiles(paths)
			return splits(s, len(parts), bytes, func(ctx context.Context, part int, emit func(string) error) error {
				return eachLine(ctx, parts[part], emit)
			}), r.blame(s, err)
		})
	})
}

// describeFiles leaves errors for the read to find.
func (r *run) describeFiles(paths []string) string {
	var text strings.Builder
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		fmt.Fprintf(&text, "%q %d", path, info.Size())
		if r.cluster == nil { // on a cluster, each worker may have its own copy
			fmt.Fprintf(&text, " %d\n", info.ModTime().UnixNano())
		}
	}
	return text.String()
}

// divideFiles returns parts of similar size, and the files' total size.
func (r *run) divideFiles(paths []string) (parts [][]textfile.Piece, total int64, _ error) {
	const openCost = 4 << 10 // bytes that take as long to read as a file does to open
	sizes := make([]int64, len(paths))
	for i, path := range paths {
		info, err := os.Stat(path)
		switch {
		case err != nil:
			return nil, 0, err
		case info.IsDir():
			return nil, 0, fmt.Errorf("%q is a directory: name its files, as filepath.Glob finds them", path)
		case !info.Mode().IsRegular() && r.cluster != nil:
			return nil, 0, fmt.Errorf("%q is not a regular file, so it cannot be read again on another machine, as a cluster needs", path)
		case !info.Mode().IsRegular():
			total += unknownSize
		}
		sizes[i] = info.Size()
		total += sizes[i] + openCost
	}
	target := max(total/int64(partsPerWorker*r.parallelism), 64<<10)
	if r.cluster == nil {
		target = min(target, 16<<20)
	} else { // where a part may cost a task and an output, and each worker looks for all the cuts
		target = max(target, min(total/32, 1<<20))
	}
	filled := target
	for i, path := range paths {
		pieces, err := textfile.Cut(r.ctx, path, sizes[i], target, "\n")
		if err != nil {
			return nil, 0, err
		}
		for _, piece := range pieces {
			if filled >= target {
				parts, filled = append(parts, nil), 0
			}
			parts[len(parts)-1] = append(parts[len(parts)-1], piece)
			filled += min(sizes[i], target) + openCost
		}
	}
	return parts, total, nil
}

func eachLine(ctx context.Context, pieces []textfile.Piece, emit func(string) error) error {
	buffer := make([]byte, 64<<10)
	for _, piece := range pieces {
		if err := scanLines(ctx, piece, buffer, emit); err != nil {
			return err
		}
	}
	return nil
}

func scanLines(ctx context.Context, piece textfile.Piece, buffer []byte, emit func(string) error) error {
	text, done, err := piece.Open(ctx)
	if err != nil {
		return err
	}
	defer done()
	lines := bufio.NewScanner(text)
	lines.Buffer(buffer, shuffle.MaxRecordSize)
	for lines.Scan() && lines.Err() == nil { // after an error, it would give what it has of a line
		if err := emit(lines.Text()); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%q has a line of over 512 MiB", piece.Path)
	}
	return cmp.Or(ctx.Err(), lines.Err())
}
