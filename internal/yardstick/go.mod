module github.com/sortshuffle/sortshuffle/internal/yardstick

go 1.26.0

require (
	github.com/apache/arrow-go/v18 v18.9.0
	github.com/lanrat/extsort v1.5.0
	github.com/pingcap/go-tpc v1.0.7
	github.com/sortshuffle/sortshuffle v0.0.0-20270109185801-7b4f3ead8f66
	github.com/sortshuffle/sortshuffle/shuffle/arrow v0.0.0-20270109185801-7b4f3ead8f66
	github.com/stretchr/testify v1.12.1
)

require (
	github.com/KimMachineGun/automemlimit v1.0.2 // indirect
	github.com/andybalholm/brotli v1.2.8 // indirect
	github.com/apache/thrift v0.25.0 // indirect
	github.com/goccy/go-json v0.12.0 // indirect
	github.com/gofrs/flock v0.13.2 // indirect
	github.com/golang/snappy v1.0.0 // indirect
	github.com/google/flatbuffers v25.12.19+incompatible // indirect
	github.com/google/uuid v1.6.0 // indirect
	github.com/klauspost/compress v1.21.0 // indirect
	github.com/pbnjay/memory v0.0.0-20210728143218-7b4eea64cf58 // indirect
	github.com/pierrec/lz4/v4 v4.2.1 // indirect
	github.com/stoewer/go-strcase v1.3.1 // indirect
	github.com/zeebo/xxh3 v1.2.1 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/exp v0.0.0-20260112195511-716be5621a96 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/sys v0.51.0 // indirect
	golang.org/x/text v0.45.0 // indirect
	google.golang.org/genproto v0.0.0-20191108220845-16a3f7862a1a // indirect
	google.golang.org/protobuf v1.36.12 // indirect
)

replace github.com/sortshuffle/sortshuffle => ../..

replace github.com/sortshuffle/sortshuffle/shuffle/arrow => ../../shuffle/arrow
