// Package spark reads and writes the shuffle files of Apache Spark 4.1, through package shuffle's own writers,
// merger and reader.
//
// A Spark SQL shuffle carries [Row]s of a [Schema]. [Dependency] describes one to shuffle.Register, and [Open] finds
// one that Spark wrote. The manager's EncryptionKey, if set, is Spark's I/O encryption key. [OpenSegment] gives the
// bytes of any other shuffle, and [Verify] compares an output with its checksum file.
//
// These formats cannot show all damage, and record neither codec, schema nor partitioner: see docs/spark.md.
package spark
