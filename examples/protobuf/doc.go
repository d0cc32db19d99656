// Package protobuf shows, in its example, how to shuffle and combine protobuf messages through codec.Funcs.
// It is a module of its own, so that the library does not depend on protobuf.
package protobuf
