package plan

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/tidemark/tidemark/internal/model"
	"github.com/tidemark/tidemark/source/internal/conn"
	"github.com/tidemark/tidemark/source/internal/schema"
)

// wgs84 is the SRID of the longitudes and latitudes that an index holds.
const wgs84 = 4326

// unconverted are the SRIDs whose coordinates are written as they are: none,
// WGS 84, and CGCS2000. MySQL cannot convert the last, which is a geocentric
// system like WGS 84.
var unconverted = []uint32{0, wgs84, 4490}

// bindGeometry has a field selected in WGS 84. A value that the server leaves
// in another system keeps its SRID, by which it is known as a failure.
func (p *Plan) bindGeometry(ctx context.Context, s *step, f *field) error {
	form := func(value string) string { return value }
	left, inWGS84 := f.value, transformed(f.value)
	if f.column.Kind == schema.Geometry {
		form = func(value string) string { return "ST_AsGeoJSON(" + value + ")" }
		left = "CONCAT(ST_SRID(" + f.value + "))"
		// Reading it again checks the coordinates, where GeoJSON would show an infinite one as 0.
		inWGS84 = fmt.Sprintf("ST_GeomFromText(ST_AsText(%s), %d)", inWGS84, wgs84)
	}
	srid, declared := s.table.SRID(f.column)
	if declared && slices.Contains(unconverted, srid) {
		f.selected = form(f.value)
		return nil
	}
	converted := left
	if f.transformed = !p.Server.MariaDB; f.transformed {
		converted = "COALESCE(" + form(inWGS84) + ", " + left + ")"
	}
	f.selected = "CASE ST_SRID(" + f.value + ")"
	for _, srid := range unconverted {
		f.selected += fmt.Sprintf(" WHEN %d THEN %s", srid, form(f.value))
	}
	f.selected += " ELSE " + converted + " END"
	f.conversions += " in WGS 84"
	if !declared {
		return nil
	}
	_, err := p.Server.Row(ctx, "SELECT "+transformed(fmt.Sprintf("ST_SRID(POINT(0, 0), %d)", srid)))
	if words, rejected := conn.Rejected(err); rejected {
		return model.Mistake(s.key+".columns", "%s has SRID %d, which MySQL cannot convert to longitude and latitude (%s)", f.column.Name, srid, words).
			Fix("%s", geometryFix)
	}
	return err
}

const geometryFix = "store it in SRID 4326, or exclude the column and compute the coordinates that you want"

func transformed(value string) string { return fmt.Sprintf("ST_Transform(%s, %d)", value, wgs84) }

func (f *field) inconvertible(srid string) error {
	return fmt.Errorf("%s holds a value in SRID %s that the server cannot convert to longitude and latitude; %s", f.name, srid, geometryFix)
}

// appendPoint reads MySQL's own format, where x is the longitude whatever the
// reference system: an SRID, a byte order, a type, x, y.
func (f *field) appendPoint(dst, value []byte) ([]byte, error) {
	const xAt, yAt, size = 9, 17, 25
	if len(value) != size {
		return append(dst, "null"...), nil
	}
	coordinate := func(at int) float64 { return math.Float64frombits(binary.LittleEndian.Uint64(value[at:])) }
	srid, lon, lat := binary.LittleEndian.Uint32(value), coordinate(xAt), coordinate(yAt)
	if !slices.Contains(unconverted, srid) {
		return dst, f.inconvertible(strconv.FormatUint(uint64(srid), 10))
	}
	// MySQL stores no such point in WGS 84, but converts to one from far outside a projection.
	if onEarth := math.Abs(lon) <= 180 && math.Abs(lat) <= 90; !onEarth && f.transformed && srid == wgs84 {
		return dst, fmt.Errorf("%s converts to longitude %v and latitude %v, which is no place on Earth; correct the value or its SRID", f.name, lon, lat)
	}
	dst = strconv.AppendFloat(append(dst, `{"lat":`...), lat, 'f', -1, 64)
	dst = strconv.AppendFloat(append(dst, `,"lon":`...), lon, 'f', -1, 64)
	return append(dst, '}'), nil
}

// appendGeometry takes GeoJSON, or the SRID of a value that was not converted.
func (f *field) appendGeometry(dst, value []byte) ([]byte, error) {
	if len(value) > 0 && value[0] != '{' {
		return dst, f.inconvertible(string(value))
	}
	return appendJSON(dst, value), nil
}
