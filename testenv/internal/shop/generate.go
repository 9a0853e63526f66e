package shop

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// No word holds a quote or a backslash, so generated text goes into SQL as it is.
var (
	adjectives = strings.Fields("Alpine Compact Classic Rugged Nordic Featherweight Folding Vintage Coastal Urban Insulated Crème")
	materials  = strings.Fields("Oak Steel Linen Merino Bamboo Copper Ceramic Canvas Leather Titanium")
	nouns      = strings.Fields("Kettle Backpack Lantern Jacket Chair Blanket Flask Tent Skillet Notebook Hammock Stool")
	colours    = strings.Fields("black white navy olive rust sand slate teal")
	countries  = strings.Fields("DE FR JP NO PT SE US VN")
	sizes      = strings.Fields("XS S M L XL")
	labels     = strings.Fields("sale new gift outdoor kitchen travel recycled limited")
	statuses   = strings.Fields("active active active active active active draft retired")
	sentences  = []string{
		"Made to last for years of daily use.", "Packs flat and weighs next to nothing.",
		"Finished in small batches, so no two are alike.", "Wipes clean with a damp cloth.",
		"Tested from −20 °C to 45 °C.", "Every part can be replaced on its own.",
		"Ships in plastic-free packaging.", "At home in a café or on a mountain.",
		"Comes with a five-year guarantee.", "The seams are doubled where it matters.",
	}
)

const (
	brandCount    = 200
	categoryCount = 24
	tagCount      = 64
	// maxVariants spaces the variants' ids, so that a product's are known from its own.
	maxVariants = 4
)

const (
	insertProducts = "INSERT INTO products (id, sku, title, description, brand_id, category_id, price, stock, status, attributes, updated_at) VALUES "
	insertVariants = "INSERT INTO variants (id, product_id, position, size, stock, updated_at) VALUES "
	insertLinks    = "INSERT INTO product_tags (product_id, tag_id, updated_at) VALUES "
)

// generator renders random rows as SQL.
type generator struct{ *rand.Rand }

func (g generator) pick(words []string) string { return words[g.IntN(len(words))] }

// id returns a number from 1 to n.
func (g generator) id(n int) int { return 1 + g.IntN(n) }

func (g generator) title() string {
	return g.pick(adjectives) + " " + g.pick(materials) + " " + g.pick(nouns)
}

func (g generator) price() string { return fmt.Sprintf("%d.%02d", 5+g.IntN(495), g.IntN(100)) }

// pastTime returns a moment of 2024 on a whole minute, so that large tables have ties.
func (g generator) pastTime() string {
	return fmt.Sprintf("'2024-%02d-%02d %02d:%02d:00'", g.id(12), g.id(28), g.IntN(24), g.IntN(60))
}

// product returns a row that makes a document of about 450 bytes.
func (g generator) product(id int, brand, updatedAt string) string {
	description := make([]string, 5)
	for i := range description {
		description[i] = g.pick(sentences)
	}
	return fmt.Sprintf(`(%d,'SKU-%08d','%s','%s',%s,%d,%s,%d,'%s','{"colour":"%s","grams":%d}',%s)`,
		id, id, g.title(), strings.Join(description, " "), brand, g.id(categoryCount),
		g.price(), g.IntN(200), g.pick(statuses), g.pick(colours), 50+g.IntN(5000), updatedAt)
}

func (g generator) variant(id, product int, updatedAt string) string {
	return fmt.Sprintf("(%d,%d,%d,'%s',%d,%s)", id, product, g.IntN(maxVariants), g.pick(sizes), g.IntN(50), updatedAt)
}
