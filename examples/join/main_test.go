package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sortshuffle/sortshuffle/internal/cli/clitest"
)

func joinTexts(t *testing.T, left, right string, args ...string) clitest.Result {
	t.Helper()
	return clitest.Run(t.Context(), t, run, append(args, "-on", "id", clitest.File(t, "left.csv", left), clitest.File(t, "right.csv", right))...)
}

func TestJoinsTheSample(t *testing.T) {
	assert.Equal(t, clitest.Result{
		Stdout: `id,name,city,order,total
1,Acme,Oslo,A18,5.00
2,"Bolt, Nut & Co",Zürich,A17,19.90
2,"Bolt, Nut & Co",Zürich,A19,7.25
`,
		Stderr: "3 joined rows from 3 left and 4 right; 0 spills\n",
	}, clitest.Run(t.Context(), t, run, "-on", "id", "testdata/customers.csv", "testdata/orders.csv"))
}

func TestAgreesWithAJoinInMemoryWhileSpilling(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var texts [2]strings.Builder
	rows := [2]map[int][]string{{}, {}}
	for side := range texts {
		texts[side].WriteString("id,value\n")
		for i := range 20_000 {
			key, value := random.IntN(10_000), fmt.Sprintf("%d-%050d", side, i)
			if i%10 == 0 {
				key = side // which is large on this side alone
			}
			rows[side][key] = append(rows[side][key], value)
			fmt.Fprintf(&texts[side], "%d,%s\n", key, value)
		}
	}
	want := []string{"id,value,value_2\n"}
	for key, lefts := range rows[0] {
		for _, left := range lefts {
			for _, right := range rows[1][key] {
				want = append(want, fmt.Sprintf("%d,%s,%s\n", key, left, right))
			}
		}
	}
	slices.Sort(want)
	result := joinTexts(t, texts[0].String(), texts[1].String(), "-memory", "1MiB")
	require.NoError(t, result.Err)
	assert.Equal(t, want, slices.Sorted(strings.Lines(result.Stdout)))
	assert.NotContains(t, result.Stderr, " 0 spills")
}

func TestReadsFilesAsSpreadsheetsSaveThem(t *testing.T) {
	for _, left := range []string{"id,a\n1,x", "ID, a\n1,x", "\ufeffid,a\r\n1,x\r\n", " \na, id\n,\nx, 1 \n \n", "id,a\n,y\n1,x\n",
		"id;a\n1;x", "id\ta\n1\tx", "a|id\nx|1", "Sales, by \"id\"\n\n\"id\";a\n1;x\n",
	} {
		assert.Equal(t, "id,a,b\n1,x,\"y\nz\"\n", joinTexts(t, left, "id,b\n1,\"y\nz\"\n,w\n").Stdout, left)
	}
	assert.Equal(t, "id;a\n1;x,y\n", joinTexts(t, "id\n1", "a;key\nx,y;1", "-delimiter", ";", "-right-on", "key").Stdout)
}

func TestQuoteInsideAFieldIsText(t *testing.T) {
	assert.Equal(t, "id,a,c,b\n1,\"27\"\" screen\",\"x,y\",z\n2,v,w,z\n", joinTexts(t, "id,a,c\n1,27\" screen,\"x,y\"\n2,v,w", "id,b\n1,z\n2,z").Stdout)
}

func TestColumnsOfOneNameGetNamesThatDiffer(t *testing.T) {
	assert.Equal(t, "id,name,name_3,name_2\n1,a,b,c\n", joinTexts(t, "id,name\n1,a", "id,name,name_2\n1,b,c").Stdout)
}

func TestErrorsNameTheFileAndLine(t *testing.T) {
	for right, want := range map[string]string{
		"":                      "right.csv:1: the file is empty",
		"\nkey,b\n":             `right.csv:2: no column "id" among ["key" "b"]`,
		"id,id\n":               `right.csv:1: more than one column is named "id"`,
		"id,b\r1,x\r":           "right.csv:1: lines end in a bare carriage return",
		"id,b\n1,\"x\ny\"\n2\n": "right.csv:4: the row has 1 field, and the header 2",
		"id,b\n1,\"x\n2,y\n":    `right.csv:2: extraneous or missing " in quoted-field`,
	} {
		result := joinTexts(t, "id,a\n1,x\n", right)
		assert.ErrorContains(t, result.Err, want)
		assert.Empty(t, result.Stdout)
	}
	assert.ErrorContains(t, clitest.Run(t.Context(), t, run, "a.csv").Err, "join -on id left.csv right.csv")
	assert.ErrorContains(t, joinTexts(t, "", "", "-delimiter", ";;").Err, "want one character")
}
