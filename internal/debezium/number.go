package debezium

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/frazildb/frazil/internal/row"
)

// mostDigits is what PostgreSQL's numeric holds, before and after the point together.
const mostDigits = 131072 + 16383

// numberText spells a value that is to be stored as a number, or that its schema calls a decimal.
func (s *Settings) numberText(v value, f *field, t *row.Type) ([]byte, error) {
	text := v.text()
	switch {
	case v.kind() == '0':
		return text, nil
	case v.kind() == '{':
		scale, err := strconv.Atoi(string(v.member("scale")))
		if unscaled := v.member("value"); err == nil && unscaled.kind() == '"' {
			return decimalText(unscaled.text(), scale)
		}
		return nil, errMismatch(v, t)
	case v.kind() != '"':
		return nil, errMismatch(v, t)
	case f.is() == decimal:
		return decimalText(text, f.scale)
	case f.is() == bits:
		return bitsText(text)
	case f != nil && f.Type == "bytes":
		return nil, fmt.Errorf("bytes cannot be stored as %s", t)
	}
	switch string(text) {
	case "NaN", "NAN":
		return []byte("NaN"), nil
	case "Infinity", "POSITIVE_INFINITY":
		return []byte("Infinity"), nil
	case "-Infinity", "NEGATIVE_INFINITY":
		return []byte("-Infinity"), nil
	}
	_, notBase64 := base64.StdEncoding.Strict().AppendDecode(nil, text)
	switch {
	case f != nil, s.decimals == "string", s.decimals == "" && notBase64 != nil, len(text) == 0:
		return text, nil
	case s.decimals == "precise" && t.Kind == row.Decimal:
		return decimalText(text, t.Scale)
	case s.decimals == "precise":
		return nil, fmt.Errorf("a column of the type %s does not tell the scale of a decimal in base64: make it a decimal, or send events with their schemas", t)
	}
	return nil, errors.New("without a schema this may be a decimal in base64, whose scale is unknown: send events with their schemas; or pass decimals=precise " +
		"if the column has the source's scale; or set the connector's decimal.handling.mode=string and pass decimals=string")
}

// decimalText spells an unscaled number, given in base64 as big-endian two's complement.
func decimalText(encoded []byte, scale int) ([]byte, error) {
	raw, err := base64.StdEncoding.AppendDecode(nil, encoded)
	switch {
	case err != nil || len(raw) == 0:
		return nil, errors.New("not base64, which a precise decimal is written in")
	case len(raw) > mostDigits/2 || scale > mostDigits || scale < -mostDigits:
		return nil, fmt.Errorf("the decimal has more than %d digits", mostDigits)
	}
	n, sign := new(big.Int).SetBytes(raw), ""
	if raw[0] >= 0x80 {
		n, sign = n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))), n), "-"
	}
	digits := n.String()
	if scale <= 0 {
		return []byte(sign + digits + strings.Repeat("0", -scale*n.Sign())), nil
	}
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	point := len(digits) - scale
	return []byte(sign + digits[:point] + "." + digits[point:]), nil
}

// bitsText spells the number that a bit string stands for. Its bytes come lowest first.
func bitsText(encoded []byte) ([]byte, error) {
	raw, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil || len(raw) > 16 {
		return nil, errors.New("not a bit string that fits a number")
	}
	slices.Reverse(raw)
	return new(big.Int).SetBytes(raw).Append(nil, 10), nil
}
