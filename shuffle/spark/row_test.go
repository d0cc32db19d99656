package spark_test

import (
	"encoding/binary"
	"math"
	"math/big"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/shuffle"
	"github.com/sortshuffle/sortshuffle/shuffle/spark"
)

func words(words ...uint64) []byte { return must(binary.Append(nil, binary.LittleEndian, words)) }

func TestSchemaTextIsMadeCanonical(t *testing.T) {
	for text, want := range map[string]string{
		"string,long,decimal(10,2)":            "string,long,decimal(10,2)",
		" BIGINT , Decimal( 38 , 38 ),void ":   "long,decimal(38,38),null",
		"decimal,decimal(5),timestamp_ntz,map": "decimal(10,0),decimal(5,0),timestamp_ntz,nested",
	} {
		assert.Equal(t, want, must(spark.ParseSchema(text)).String())
	}
}

func TestMalformedSchemaTextIsRefused(t *testing.T) {
	for text, cause := range map[string]string{
		"":              `field 0 of the schema: "" is none of null, boolean`,
		"int,":          "field 1",
		"int,text":      `"text" is none of`,
		"decimal(10,2":  `"decimal(10,2" is none of`,
		"decimal(0)":    "needs a precision from 1 to 38",
		"decimal(39,0)": "needs a precision",
		"decimal(3,4)":  "a scale no greater",
	} {
		_, err := spark.ParseSchema(text)
		assert.ErrorContains(t, err, cause, text)
	}
}

func TestRowIsLaidOutAsSpelledByHand(t *testing.T) {
	row := must(must(spark.ParseSchema("short,string,long,decimal(20,0)")).Row(-2, "abc", nil, decimal("-129")))
	assert.Equal(t, words(0b0100, 0xfffe, 40<<32|3, 0, 48<<32|2, 0x636261, 0x7fff, 0), row.Bytes())
}

func TestRowConvertsWhatLosesNothing(t *testing.T) {
	lateEvening := time.Date(1969, 12, 31, 23, 30, 0, 1999, time.FixedZone("", -5*60*60))
	schema := must(spark.ParseSchema("byte,long,decimal(5,2),decimal(5,2),decimal(30,1),date,timestamp"))
	row := must(schema.Row(int64(-128), int8(5), decimal("-3"), decimal("0.0500"), spark.BigDecimal{}, lateEvening, lateEvening))
	assert.Equal(t, "[-128 5 -3.00 0.05 0.0 1969-12-31 00:00:00 +0000 UTC 1970-01-01 04:30:00.000001 +0000 UTC]", row.String())
}

func TestRowRefusesWhatItsFieldCannotHold(t *testing.T) {
	for _, c := range []struct {
		schema string
		value  any
		cause  string
	}{
		{"byte", 128, "field 0, of type byte, cannot take this int: it is out of range"},
		{"int", int64(math.MinInt32 - 1), "out of range"},
		{"long", uint64(1), "another type"},
		{"float", 1.5, "another type"},
		{"double", 1, "another type"},
		{"date", 1, "another type"},
		{"long", time.Time{}, "another type"},
		{"string", []byte("x"), "another type"},
		{"binary", "x", "another type"},
		{"null", false, "another type"},
		{"long", decimal("1"), "another type"},
		{"date", time.Unix(1<<50, 0), "out of range"},
		{"timestamp", time.Unix(1<<50, 0), "out of range"},
		{"decimal(4,2)", decimal("-100"), "out of range"},
		{"decimal(4,2)", decimal("0.001"), "lose digits"},
		{"decimal(4,2)", spark.BigDecimal{Unscaled: big.NewInt(1), Scale: math.MinInt}, "its scale"},
		{"int,int", 1, "has 2 fields, and the row 1"},
	} {
		_, err := must(spark.ParseSchema(c.schema)).Row(c.value)
		assert.ErrorContains(t, err, c.cause, c.schema)
	}
}

func TestRowInReusesItsBufferWithoutAllocating(t *testing.T) {
	row, n := must(pairs.Row("a long and dirty value", nil)), int64(1000)
	assert.Zero(t, testing.AllocsPerRun(10, func() { row, _ = pairs.RowIn(row.Bytes(), "short", n) }))
	assert.Equal(t, must(pairs.Row("short", n)), row)
}

func TestGetChecksTheFieldAndItsType(t *testing.T) {
	row := must(must(spark.ParseSchema("binary,long,null")).Row([]byte("x"), nil, nil))
	must(spark.Get[[]byte](row, 0))[0] = '!'
	assert.Equal(t, []byte("x"), must(spark.Get[[]byte](row, 0)))
	for field, cause := range map[int]string{
		-1: "has no field -1", 0: "of type binary, which is not read as int64", 1: "is null", 2: "is null", 3: "has no field 3",
	} {
		_, err := spark.Get[int64](row, field)
		assert.ErrorContains(t, err, cause)
	}
}

func TestParseRefusesBytesThatAreNotOfTheSchema(t *testing.T) {
	for _, c := range []struct {
		schema string
		data   []byte
	}{
		{"long", words(0)},
		{"long", words(0, 1, 2)},
		{"string", append(words(0, 16<<32|1), 'x')},
		{"string", words(0, 16<<32|9, 0)},
		{"string", words(0, 8<<32|1, 0)},
		{"string", words(0, math.MaxUint64, 0)},
		{"boolean", words(0, 2)},
		{"int", words(0, 1<<32)},
		{"null", words(0, 0)},
		{"decimal(20,0)", words(0, 16<<32, 0, 0)},
		{"decimal(20,0)", words(0, 16<<32|17, 0, 0, 0)},
	} {
		_, err := must(spark.ParseSchema(c.schema)).Parse(c.data)
		assert.ErrorIs(t, err, shuffle.ErrCorrupt, "%s %x", c.schema, c.data)
	}
}

func TestPartitionerGivesSparksDocumentedHashes(t *testing.T) {
	schema := must(spark.ParseSchema("string,string"))
	row := must(schema.Row("ABC", "DEF"))
	assert.Equal(t, math.MaxInt32-757602832, must(schema.Partitioner(math.MaxInt32, 0)).Partition(row, nil))
	assert.Equal(t, 599895104, must(schema.Partitioner(math.MaxInt32, 0, 1)).Partition(row, nil))
}

func TestEveryNaNHasOnePartition(t *testing.T) {
	schema := must(spark.ParseSchema("float,double"))
	p := must(schema.Partitioner(math.MaxInt32, 0, 1))
	javas := must(schema.Row(math.Float32frombits(0x7fc00000), math.Float64frombits(0x7ff8<<48)))
	other := must(schema.Row(math.Float32frombits(0xffc00001), math.NaN()))
	assert.Equal(t, p.Partition(javas, nil), p.Partition(other, nil))
}

func TestPartitionerRefusesWhatItCannotHash(t *testing.T) {
	schema := must(spark.ParseSchema("int,array"))
	for cause, arguments := range map[string][]int{
		"at least one partition": {0, 0}, "no field to partition by": {1}, "has no field 2": {1, 2}, "field 1 is nested": {1, 0, 1},
	} {
		_, err := schema.Partitioner(arguments[0], arguments[1:]...)
		assert.ErrorContains(t, err, cause)
	}
	assert.Equal(t, -1, must(schema.Partitioner(5, 0)).Partition(spark.Row{}, nil))
}

func FuzzRow(f *testing.F) {
	table := madeBySpark().Tables["types"]
	f.Add(table.Schema, table.rows[0].Bytes())
	f.Add("string,long", must(pairs.Row("abc", 1)).Bytes())
	f.Add("decimal(20,3)", words(0, 16<<32|2, 0x7fff, 0))
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		schema, err := spark.ParseSchema(text)
		if err != nil {
			return
		}
		require.Equal(t, schema, must(spark.ParseSchema(schema.String())))
		row, err := schema.Parse(data)
		if err != nil {
			require.ErrorIs(t, err, shuffle.ErrCorrupt)
			return
		}
		for field := range schema.Types() {
			if p, err := schema.Partitioner(3, field); err == nil {
				require.Contains(t, []int{0, 1, 2}, p.Partition(row, nil))
			}
		}
		if rebuilt, err := schema.Row(row.Values()...); err != nil {
			require.ErrorContains(t, err, "of type decimal") // Parse does not count digits
		} else {
			require.Equal(t, row.String(), rebuilt.String())
		}
	})
}

func TestTimestampWithoutAZoneIsAWallClock(t *testing.T) {
	schema := must(spark.ParseSchema(must(spark.ParseSchema("timestamp_ntz,timestamp")).String()))
	at := time.Date(2024, 3, 1, 0, 30, 0, 0, time.FixedZone("", 3600))
	row := must(schema.Row(at, at))
	assert.Equal(t, time.Date(2024, 3, 1, 0, 30, 0, 0, time.UTC), must(spark.Get[time.Time](row, 0)))
	assert.Equal(t, time.Date(2024, 2, 29, 23, 30, 0, 0, time.UTC), must(spark.Get[time.Time](row, 1)))

	d := must(spark.Dependency(schema, spark.Settings{}, must(schema.Partitioner(2, 0))))
	assert.Equal(t, "funcs(spark row timestamp,timestamp)", d.Key.Name(), "as jobs have stored it")
	assert.Equal(t, `func("spark murmur3 [timestamp]", 2)`, d.Partitioner.Fingerprint())
}
