package packed

import (
	"context"

	"github.com/sortshuffle/sortshuffle/internal/block"
	"github.com/sortshuffle/sortshuffle/internal/column"
	"github.com/sortshuffle/sortshuffle/internal/memory"
	"github.com/sortshuffle/sortshuffle/internal/record"
)

// Columns is Partitioned for rows that come as columns, and leave as blocks of columns. A pointer has a partition and a row's number.
//
// Each batch is sorted by partition as it is copied in, while it is in the cache. Draining then reads each
// batch's columns from start to end, where it would otherwise miss the cache for each value.
type Columns struct {
	mem        *memory.Consumer
	table      *column.Table
	packs      bool // the schema's columns fit a block
	partitions int
	pointers   memory.Array[Pointer] // one for each row, and as many again for the sort
	hint       int                   // the rows that it held last time
	pageRows   int                   // about as many as fill a block

	order  memory.Array[uint32]
	hashes memory.Array[uint64]
	pages  []byte
	rows   record.Builder
}

const (
	// minPageRows is the least that repay a page's headers. Fewer are stored as rows.
	minPageRows = 8
	maxRows     = maxList
)

// NewColumns returns an empty buffer.
func NewColumns(mem *memory.Consumer, schema *column.Schema, partitions int) *Columns {
	return &Columns{
		mem: mem, table: column.NewTable(schema, mem), packs: schema.Packs(), partitions: partitions,
		pageRows: column.PageRows, rows: record.NewBuilder(&mem.Work),
	}
}

// Rows returns how many the buffer holds.
func (b *Columns) Rows() int { return b.table.Rows }

// Ripe reports whether the buffer has about a block for each partition, so that more rows would gain nothing.
func (b *Columns) Ripe() bool { return b.table.Rows >= b.ripeRows() }

func (b *Columns) ripeRows() int {
	return int(min(int64(b.partitions)*int64(b.pageRows)*7/8, maxRows))
}

// MakeRoom grows the buffer for n more rows of some columns. Unless it must, it reports false if the task has no room.
func (b *Columns) MakeRoom(columns []column.Dense, n int, must bool) bool {
	least := max(b.table.Rows+n, b.table.Capacity)
	capacity := least
	if least > b.table.Capacity {
		capacity = max(least, min(max(4*b.table.Capacity, b.hint), b.ripeRows()+n))
	}
	for ; !b.fits(capacity, columns, n) && (capacity > least || !must); capacity = max(capacity*7/8, least) {
		if capacity == least {
			return false
		}
	}
	b.table.Grow(capacity, columns, n)
	b.pointers.Grow(&b.mem.Records, 2*capacity, b.table.Rows)
	return true
}

func (b *Columns) fits(capacity int, columns []column.Dense, n int) bool {
	bytes, possible := b.table.Growth(capacity, columns, n)
	if pointers := memory.SizeOf[Pointer](2 * capacity); pointers > b.pointers.Size() {
		bytes += pointers
	}
	return possible && capacity <= maxRows && (bytes == 0 || b.mem.Fits(bytes))
}

// Add copies in the rows that there is room for, one for each of the partitions, and returns their digest.
func (b *Columns) Add(ctx context.Context, columns []column.Dense, partitions []int32) (digest uint64, _ error) {
	n, first := len(partitions), b.table.Rows
	b.order.Grow(&b.mem.Work, n, 0)
	b.hashes.Grow(&b.mem.Work, n, 0)
	pointers, order, hashes := b.pointers.Items[first:][:n], b.order.Items[:n], b.hashes.Items[:n]
	for i, partition := range partitions {
		pointers[i] = Pointer(partition)<<addressBits | Pointer(i)
	}
	sorted, err := sortByPartition(ctx, pointers, b.pointers.Items[first+n:][:n], b.partitions)
	if err != nil {
		return 0, err
	}
	for i, p := range sorted {
		order[i], pointers[i] = uint32(p), p>>addressBits<<addressBits|Pointer(first+i)
	}
	b.table.Add(columns, order, hashes)
	for i, hash := range hashes {
		digest += record.DigestTerm(hash, int(partitions[i]))
	}
	return digest, nil
}

// Drain writes the rows by partition, and within each in the order added. It empties the buffer, which keeps its memory.
func (b *Columns) Drain(ctx context.Context, w *block.Writer) error {
	n := b.table.Rows
	sorted, err := sortByPartition(ctx, b.pointers.Items[:n], b.pointers.Items[n:][:n], b.partitions)
	if err != nil {
		return err
	}
	encoder := column.BorrowEncoder()
	defer encoder.Return()
	b.rows.Reset(record.BatchSize)
	for len(sorted) > 0 {
		end := 1
		for end < len(sorted) && sorted[end].Partition() == sorted[0].Partition() {
			end++
		}
		if err := b.drainPartition(w, encoder, sorted[:end]); err != nil {
			return err
		}
		sorted = sorted[end:]
	}
	b.hint = n + n/8
	b.table.Clear()
	return b.flushRows(w)
}

// drainPartition cuts a partition into pages of equal length. Only packing one tells whether it fits a block,
// so each sets the length of the next.
func (b *Columns) drainPartition(w *block.Writer, encoder *column.Encoder, pointers []Pointer) error {
	var numbers [column.PageRows]uint32
	partition, limit := pointers[0].Partition(), w.BlockSize()
	for len(pointers) > 0 {
		pages := (len(pointers) + b.pageRows - 1) / b.pageRows
		rows := numbers[:(len(pointers)+pages-1)/pages]
		for i := range rows {
			rows[i] = uint32(pointers[i])
		}
		if len(rows) < minPageRows || !b.packs {
			if err := b.writeRows(w, partition, rows); err != nil {
				return err
			}
			pointers, b.pageRows = pointers[len(rows):], max(b.pageRows, 2*minPageRows)
			continue
		}
		page := encoder.Pack(b.pages[:0], b.table, rows, limit)
		b.pages = page.Pages
		b.pageRows = min(max(len(rows)*(limit-limit/16)/page.Weight, 1), 2*b.pageRows, column.PageRows)
		if page.Weight > limit {
			continue
		}
		if err := b.flushRows(w); err != nil {
			return err
		}
		if err := w.WritePage(partition, page); err != nil {
			return err
		}
		pointers = pointers[len(rows):]
	}
	return nil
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
	b.table.Free()
	b.pointers.Free()
	b.rows.Free()
}
