// Package codec turns keys and values into bytes, and compresses blocks of them.
//
// A [Serializer] encodes one type. There are ready ones for strings, bytes, numbers, bools and times,
// [Struct] for your own types, and [Funcs], [Binary] and [Gob] for other encodings.
//
// A [Compression] is [LZ4], [Snappy], [Zstd], [None] or one of your own.
// Package codectest checks those that you write.
package codec
