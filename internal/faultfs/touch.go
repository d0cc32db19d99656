package faultfs

// Touch implements vfs.FS. Files here keep no times, so it can only fail.
func (f *FS) Touch(path string) error { return f.do(Op{Write, path}, func() error { return nil }) }
