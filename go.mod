module github.com/sortshuffle/sortshuffle

go 1.26.0

require (
	github.com/KimMachineGun/automemlimit v1.0.2
	github.com/gofrs/flock v0.13.2
	github.com/golang/snappy v1.0.0
	github.com/klauspost/compress v1.21.0
	github.com/pierrec/lz4/v4 v4.2.1
	github.com/stretchr/testify v1.12.1
	github.com/zeebo/xxh3 v1.2.1
	golang.org/x/sync v0.25.0
	golang.org/x/sys v0.51.0
	golang.org/x/term v0.49.0
	golang.org/x/text v0.45.0
)

require (
	github.com/pbnjay/memory v0.0.0-20210728143218-7b4eea64cf58 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
)
