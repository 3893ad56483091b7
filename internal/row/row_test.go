package row

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
)

func typeOf(t *testing.T, name string) *Type {
	var field iceberg.NestedField
	require.NoError(t, json.Unmarshal(fmt.Appendf(nil, `{"id":1,"name":"x","required":false,"type":%q}`, name), &field))
	compiled, err := NewType(field.Type)
	require.NoError(t, err)
	return compiled
}

func TestText(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	require.NoError(t, err)
	for _, c := range [][3]string{
		{"boolean", " YES ", "true"}, {"boolean", "2", "!not a boolean"},
		{"int", "+7", "7"}, {"int", "1e+05", "100000"}, {"int", "3.0", "3"}, {"int", "3.5", "!whole number"},
		{"int", "2147483648", "!out of range"}, {"int", "1,234", "!whole number"}, {"int", "0x10", "!whole number"},
		{"long", "9007199254740993.0", "9007199254740993"}, {"long", "9223372036854775808", "!out of range"}, {"long", "1e999", "!out of range"},
		{"long", "", "!whole number"}, {"long", "1.2.3", "!whole number"}, {"long", "1-2", "!whole number"},
		{"float", "0.1", "0.1"}, {"float", "1e39", "!out of range"}, {"double", "-inf", "-Infinity"}, {"double", "1e21", "1e+21"}, {"double", "1_0", "!not a number"},
		{"decimal(5,2)", "-.5", "-0.50"}, {"decimal(5,2)", "1.2300", "1.23"}, {"decimal(5,2)", "12e-2", "0.12"}, {"decimal(5,2)", "-0", "0.00"},
		{"decimal(5,2)", "1.234", "!after the point"}, {"decimal(5,2)", "1000", "!before the point"}, {"decimal(5,2)", "1,5", "!write digits"},
		{"date", "2024-02-29", "2024-02-29"}, {"date", "2023-02-29", "!like 2026-03-31"}, {"date", "03/04/2025", "!like 2026-03-31"},
		{"date", "1969-12-31 00:00:00", "1969-12-31"}, {"date", "2024-01-01T01:00", "!not a date"},
		{"time", "7:05", "07:05:00"}, {"time", "24:00:00", "!not a time"}, {"time", "10:00:00Z", "!not a time"},
		{"timestamp", "2024-01-01 10:00", "2024-01-01T10:00:00"}, {"timestamp", "2024-01-01T10:00:00+02:00", "!has no zone"},
		{"timestamp", "2024-01-01T10:00:00.000001000", "2024-01-01T10:00:00.000001"}, {"timestamp", "2024-01-01T10:00:00.0000001", "!finer"},
		{"timestamptz", "2024-01-01 10:00:00+02", "2024-01-01T08:00:00Z"}, {"timestamptz", "2024-01-01 10:00:00 -0130", "2024-01-01T11:30:00Z"},
		{"timestamptz", "2024-01-01 10:00:00 UTC", "2024-01-01T10:00:00Z"}, {"timestamptz", "2024-07-01T10:00:00", "2024-07-01T08:00:00Z"},
		{"timestamptz", "2024-03-31T03:00:00", "2024-03-31T01:00:00Z"}, {"timestamptz", "2024-03-31T02:30:00", "!skip"},
		{"timestamptz", "2024-10-27T02:30:00", "!twice"}, {"timestamptz", "9999-12-31T23:00:00-05:00", "!out of range"},
		{"string", " a ", " a "}, {"string", "\xe9", "!charset="},
		{"uuid", "F79C3E09677C4BBDA4793F349CB785E7", "f79c3e09-677c-4bbd-a479-3f349cb785e7"}, {"fixed[2]", "AAAA", "!3 bytes"}, {"binary", "*", "!base64"},
	} {
		typ := typeOf(t, c[0])
		value, err := typ.ParseText([]byte{}, []byte(c[1]), berlin)
		if c[2][0] == '!' {
			require.ErrorContains(t, err, c[2][1:], c)
		} else {
			require.NoError(t, err, c)
			require.Equal(t, c[2], string(typ.AppendText(nil, value)), c)
		}
	}
	_, err = typeOf(t, "timestamptz").ParseText(nil, []byte("2024-01-01T10:00:00"), nil)
	require.ErrorIs(t, err, errNoZone)
}

// The hashes are those of the Iceberg specification's appendix B.
func TestBucketHash(t *testing.T) {
	const n = 1<<31 - 1
	for _, c := range []struct {
		typ, text string
		hash      int
	}{
		{"int", "34", 2017239379}, {"long", "34", 2017239379}, {"decimal(4,2)", "14.20", -500754589}, {"date", "2017-11-16", -653330422},
		{"time", "22:31:08", -662762989}, {"timestamp", "2017-11-16T22:31:08", -2047944441}, {"timestamptz", "2017-11-16T14:31:08-08:00", -2047944441},
		{"string", "iceberg", 1210000089}, {"uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1488055340},
		{"fixed[4]", "AAECAw==", -188683207}, {"binary", "AAECAw==", -188683207},
	} {
		typ := typeOf(t, c.typ)
		value, err := typ.ParseText(nil, []byte(c.text), nil)
		require.NoError(t, err)
		require.Equal(t, c.hash&n%n, typ.Bucket(value, n), c)
	}
}

// Java hashes BigInteger.toByteArray, whose length is bitLength/8 + 1.
func TestDecimalsTakeJavasBytes(t *testing.T) {
	typ := typeOf(t, "decimal(38,0)")
	for shift := range uint(120) {
		for _, near := range []int64{-1, 0, 1} {
			for _, sign := range []int64{-1, 1} {
				n := new(big.Int).Lsh(big.NewInt(sign), shift)
				n.Add(n, big.NewInt(near))
				bits := n.BitLen()
				if n.Sign() < 0 {
					bits = new(big.Int).Not(n).BitLen()
				}
				want := make([]byte, bits/8+1)
				new(big.Int).Mod(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(want)))).FillBytes(want)
				require.Equal(t, want, typ.AppendSingle(nil, AppendUnscaled(nil, decimal128.FromBigInt(n))), n)
			}
		}
	}
}

func TestTransformsAgreeWithIcebergGo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, transforms := range map[string][]string{
		"timestamp": {"year", "month", "day", "hour", "bucket[7]"}, "date": {"year", "month", "day", "bucket[7]"},
		"int": {"truncate[10]", "bucket[7]"}, "long": {"truncate[1000]"},
	} {
		typ := typeOf(t, name)
		low, high := typ.bounds()
		for _, text := range transforms {
			spec, err := iceberg.ParseTransform(text)
			require.NoError(t, err)
			apply, err := typ.transform(spec)
			require.NoError(t, err)
			for i := range 2000 {
				n := int64(i - 40)
				if i > 80 {
					n = low/2 + random.Int64N(high/2-low/2)
				}
				value := typ.AppendInteger(nil, n)
				literal, err := iceberg.LiteralFromBytes(typ.Iceberg, value)
				require.NoError(t, err)
				want, err := spec.Apply(iceberg.Optional[iceberg.Literal]{Valid: true, Val: literal}).Val.MarshalBinary()
				require.NoError(t, err)
				require.Equal(t, want, apply(nil, value), "%s of %s %d", text, name, n)
			}
		}
	}
}

func TestKeysSortAsTheirValues(t *testing.T) {
	type pair struct {
		text   string
		number int64
	}
	random, text, long := rand.New(rand.NewPCG(3, 4)), TextType(), typeOf(t, "long")
	pairs := make([]pair, 3000)
	for i := range pairs {
		for range random.IntN(4) {
			pairs[i].text += []string{"\x00", "\x01", "a", "\xff"}[random.IntN(4)]
		}
		pairs[i].number = int64(random.Uint64()) >> random.IntN(64)
	}
	key := func(p pair) []byte {
		return long.AppendKey(text.AppendKey(nil, []byte(p.text)), long.AppendInteger(nil, p.number))
	}
	order := func(a, b pair) int { return cmp.Or(cmp.Compare(a.text, b.text), cmp.Compare(a.number, b.number)) }
	slices.SortFunc(pairs, order)
	for i := 1; i < len(pairs); i++ {
		require.Equal(t, order(pairs[i-1], pairs[i]), bytes.Compare(key(pairs[i-1]), key(pairs[i])))
	}
}
