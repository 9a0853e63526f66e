package render

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/tidemark/tidemark/source/internal/schema"
)

// wgs84 is the SRID of the longitudes and latitudes that an index holds.
const wgs84 = 4326

// unconverted are the SRIDs whose coordinates are written as they are: none,
// WGS 84, and CGCS2000. MySQL cannot convert the last, which is a geocentric
// system like WGS 84.
var unconverted = []uint32{0, wgs84, 4490}

// SelectInWGS84 has a geometry converted where the server can. A value that stays in
// another system keeps its SRID, by which it is known as a failure. The result is a
// query that fails if the column's declared SRID cannot be converted, or "".
func (f *Field) SelectInWGS84(srid uint32, declared, serverConverts bool) (trial string) {
	form := func(value string) string { return value }
	left, inWGS84 := f.Value, transformed(f.Value)
	if f.Column.Kind == schema.Geometry {
		form = func(value string) string { return "ST_AsGeoJSON(" + value + ")" }
		left = "CONCAT(ST_SRID(" + f.Value + "))"
		// Reading it again checks the coordinates, where GeoJSON would show an infinite one as 0.
		inWGS84 = fmt.Sprintf("ST_GeomFromText(ST_AsText(%s), %d)", inWGS84, wgs84)
	}
	if declared && slices.Contains(unconverted, srid) {
		f.Selected = form(f.Value)
		return ""
	}
	converted := left
	f.transformed = serverConverts
	if f.transformed {
		converted = "COALESCE(" + form(inWGS84) + ", " + left + ")"
	}
	f.Selected = "CASE ST_SRID(" + f.Value + ")"
	for _, srid := range unconverted {
		f.Selected += fmt.Sprintf(" WHEN %d THEN %s", srid, form(f.Value))
	}
	f.Selected += " ELSE " + converted + " END"
	f.Conversions += " in WGS 84"
	if !declared {
		return ""
	}
	return "SELECT " + transformed(fmt.Sprintf("ST_SRID(POINT(0, 0), %d)", srid))
}

// GeometryFix is the way out for a geometry that cannot be converted.
const GeometryFix = "store it in SRID 4326, or exclude the column and compute the coordinates that you want"

func transformed(value string) string { return fmt.Sprintf("ST_Transform(%s, %d)", value, wgs84) }

func (f *Field) inconvertible(srid string) error {
	return fmt.Errorf("%s holds a value in SRID %s that the server cannot convert to longitude and latitude; %s", f.Name, srid, GeometryFix)
}

// appendPoint reads MySQL's own format, where x is the longitude whatever the
// reference system: an SRID, a byte order, a type, x, y.
func (f *Field) appendPoint(dst, value []byte) ([]byte, error) {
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
		return dst, fmt.Errorf("%s converts to longitude %v and latitude %v, which is no place on Earth; correct the value or its SRID", f.Name, lon, lat)
	}
	dst = strconv.AppendFloat(append(dst, `{"lat":`...), lat, 'f', -1, 64)
	dst = strconv.AppendFloat(append(dst, `,"lon":`...), lon, 'f', -1, 64)
	return append(dst, '}'), nil
}

// appendGeometry takes GeoJSON, or the SRID of a value that was not converted.
func (f *Field) appendGeometry(dst, value []byte) ([]byte, error) {
	if len(value) > 0 && value[0] != '{' {
		return dst, f.inconvertible(string(value))
	}
	return appendJSON(dst, value), nil
}
