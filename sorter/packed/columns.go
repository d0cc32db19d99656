package packed

import (
	"context"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// Columns is Partitioned for rows that come as columns, and leave as blocks of columns.
//
// Each batch is sorted by partition as it is copied in, while it is in the cache. So a pointer can stand for a run of rows,
// and draining reads each batch's columns from start to end, where it would otherwise miss the cache for each value.
type Columns struct {
	mem        *memory.Consumer
	table      *column.Table
	packs      bool // the schema's columns fit a block
	partitions int
	pointers   memory.Array[Pointer] // with room for one for each row, and as many again for the sort
	runs       int                   // the pointers in use
	hint       int                   // the rows that it held last time
	pageRows   int                   // about as many as fill a block

	order   memory.Array[uint32]
	hashes  memory.Array[uint64]
	numbers [column.PageRows]uint32
	pages   []byte
	rows    record.Builder
}

const (
	// minPageRows is the least that repay a page's headers. Fewer are stored as rows.
	minPageRows = 8

	// Below its partition, a pointer has the length of its run, and then the number of its first row.
	rowBits = 26
	maxRows = 1 << rowBits
	maxRun  = 1<<(addressBits-rowBits) - 1
)

func (p Pointer) firstRow() uint32 { return uint32(p) & (maxRows - 1) }
func (p Pointer) rows() int        { return int(p >> rowBits & maxRun) }

// NewColumns returns an empty buffer.
func NewColumns(mem *memory.Consumer, schema *column.Schema, partitions int) *Columns {
	return &Columns{
		mem: mem, table: column.NewTable(schema, mem), packs: schema.Packs(), partitions: partitions,
		pageRows: column.PageRows, rows: record.NewBuilder(&mem.Work),
	}
}

// FillsBlocks reports whether the buffer has about a block for each partition, so that more rows would gain nothing.
func (b *Columns) FillsBlocks() bool { return b.table.Rows >= b.blockRows() }

func (b *Columns) blockRows() int {
	return int(min(int64(b.partitions)*int64(b.pageRows)*7/8, maxRows))
}

// MakeRoom grows the buffer for n more rows of some columns. Unless it must, it reports false if the task has no room.
func (b *Columns) MakeRoom(columns []column.Dense, n int, must bool) bool {
	least := max(b.table.Rows+n, b.table.Capacity)
	capacity := least
	if least > b.table.Capacity {
		capacity = max(least, min(max(4*b.table.Capacity, b.hint), b.blockRows()+n))
	}
	for ; !b.fits(capacity, columns, n) && (capacity > least || !must); capacity = max(capacity*7/8, least) {
		if capacity == least {
			return false
		}
	}
	b.table.Grow(capacity, columns, n)
	b.pointers.Grow(&b.mem.Records, 2*capacity, b.runs)
	return true
}

func (b *Columns) fits(capacity int, columns []column.Dense, n int) bool {
	bytes, possible := b.table.Growth(capacity, columns, n)
	if pointers := memory.SizeOf[Pointer](2 * capacity); pointers > b.pointers.Size() {
		bytes += pointers
	}
	return possible && capacity <= maxRows && (bytes == 0 || b.mem.Fits(bytes))
}

// Add copies in some rows, after MakeRoom, and returns their digest. Partitions has one for each.
func (b *Columns) Add(ctx context.Context, columns []column.Dense, partitions []int32) (digest uint64, _ error) {
	n, first := len(partitions), b.table.Rows
	b.order.Grow(&b.mem.Work, n, 0)
	b.hashes.Grow(&b.mem.Work, n, 0)
	pointers, order, hashes := b.pointers.Items[b.runs:][:n], b.order.Items[:n], b.hashes.Items[:n]
	for i, partition := range partitions {
		pointers[i] = Pointer(partition)<<addressBits | Pointer(i)
	}
	sorted, err := sortByPartition(ctx, pointers, b.pointers.Items[b.runs+n:][:n], b.partitions)
	if err != nil {
		return 0, err
	}
	for i, p := range sorted {
		order[i] = uint32(p)
	}
	for start, end := 0, 0; start < n; start = end {
		end = start + leading(sorted[start:min(start+maxRun, n)])
		b.pointers.Items[b.runs] = sorted[start]>>addressBits<<addressBits | Pointer(end-start)<<rowBits | Pointer(first+start)
		b.runs++
	}
	b.table.Add(columns, order, hashes)
	for i, hash := range hashes {
		digest += record.DigestTerm(hash, int(partitions[i]))
	}
	return digest, nil
}

// leading returns how many pointers have the first one's partition.
func leading(pointers []Pointer) int {
	n := 1
	for n < len(pointers) && pointers[n].Partition() == pointers[0].Partition() {
		n++
	}
	return n
}

// Drain writes the rows by partition, and within each in the order added. It empties the buffer, which keeps its memory.
func (b *Columns) Drain(ctx context.Context, w *block.Writer) error {
	sorted, err := sortByPartition(ctx, b.pointers.Items[:b.runs], b.pointers.Items[b.runs:][:b.runs], b.partitions)
	if err != nil {
		return err
	}
	encoder := column.BorrowEncoder()
	defer encoder.Return()
	b.rows.Reset(record.BatchSize)
	for len(sorted) > 0 {
		end := leading(sorted)
		if err := b.drainPartition(w, encoder, sorted[:end]); err != nil {
			return err
		}
		sorted = sorted[end:]
	}
	b.hint, b.runs = b.table.Rows*9/8, 0
	b.table.Clear()
	return b.flushRows(w)
}

// drainPartition cuts a partition into pages of equal length. Only packing one tells whether it fits a block,
// so each sets the length of the next.
func (b *Columns) drainPartition(w *block.Writer, encoder *column.Encoder, runs []Pointer) error {
	partition, left := runs[0].Partition(), 0
	for _, run := range runs {
		left += run.rows()
	}
	for left > 0 {
		pages := (left + b.pageRows - 1) / b.pageRows
		rows := firstRows(b.numbers[:(left+pages-1)/pages], runs)
		written, err := b.write(w, encoder, partition, rows)
		if err != nil {
			return err
		}
		if written {
			runs, left = skipRows(runs, len(rows)), left-len(rows)
		}
	}
	return nil
}

// firstRows fills rows with the numbers of the first ones that some runs have.
func firstRows(rows []uint32, runs []Pointer) []uint32 {
	for rest := rows; len(rest) > 0; runs = runs[1:] {
		n, first := min(runs[0].rows(), len(rest)), runs[0].firstRow()
		for i := range rest[:n] {
			rest[i] = first + uint32(i)
		}
		rest = rest[n:]
	}
	return rows
}

// skipRows drops the first n rows of some runs, and shortens one of those if need be.
func skipRows(runs []Pointer, n int) []Pointer {
	for ; n > 0 && n >= runs[0].rows(); runs = runs[1:] {
		n -= runs[0].rows()
	}
	if n > 0 {
		runs[0] = runs[0] + Pointer(n) - Pointer(n)<<rowBits
	}
	return runs
}

// write writes some rows of a partition, or reports that they are too many for a block.
func (b *Columns) write(w *block.Writer, encoder *column.Encoder, partition int, rows []uint32) (bool, error) {
	if len(rows) < minPageRows || !b.packs {
		b.pageRows = max(b.pageRows, 2*minPageRows)
		return true, b.writeRows(w, partition, rows)
	}
	limit := w.BlockSize()
	page := encoder.Pack(b.pages[:0], b.table, rows, limit)
	b.pages = page.Pages
	b.pageRows = min(max(len(rows)*(limit-limit/16)/page.Weight, 1), 2*b.pageRows, column.PageRows)
	if page.Weight > limit {
		return false, nil
	}
	if err := b.flushRows(w); err != nil {
		return false, err
	}
	return true, w.WritePage(partition, page)
}

func (b *Columns) writeRows(w *block.Writer, partition int, rows []uint32) error {
	for _, row := range rows {
		bytes := b.table.AppendKey(b.rows.Begin(), row)
		b.rows.EndKey(bytes, partition)
		if !b.rows.End(b.table.AppendValue(bytes, row)) {
			continue
		}
		if err := b.flushRows(w); err != nil {
			return err
		}
	}
	return nil
}

func (b *Columns) flushRows(w *block.Writer) error {
	defer b.rows.Reset(record.BatchSize)
	return w.WriteBatch(b.rows.Finish())
}

// Reset empties the buffer and frees its memory.
func (b *Columns) Reset() {
	b.runs = 0
	b.table.Free()
	b.pointers.Free()
	b.rows.Free()
}
