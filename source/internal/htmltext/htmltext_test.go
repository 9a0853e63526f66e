package htmltext

import (
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	t.Parallel()
	for source, want := range map[string]string{
		"":                             "",
		"no markup, and 1 < 2 & 3 > 2": "no markup, and 1 < 2 & 3 > 2",
		"<h1>Tea</h1>\r\n\r\n<p> Green\n  and <b>bl</b>ack </p><p></p>":    "Tea\nGreen and black",
		"a<br>b<BR/>c<ul><li>d<li>e</ul>f":                                 "a\nb\nc\nd\ne\nf",
		"<table><tr><td>1</td><td>2</td></tr></table>":                     "1\n2",
		"caf&eacute; &#8364;&#x35; &lt;b&gt; &amp;amp; &unknown; a&nbsp;b": "café €5 <b> &amp; &unknown; a\u00a0b",
		`a <!-- wp:p {"x":"<p>"} --><a href="x" title="1 > 0">b</a>`:       "a b",
		"<style>p{}</style>a<script>if (a<b) f('</p><script>')</script>b":  "ab",
		`<script src="x"/>a<svg><style/></svg> b`:                          "a b",
		"<template><p>a<template>b</template>c</template>d":                "d",
		`<noscript><img src="x">a</noscript><iframe><p>b</p></iframe>`:     "a\nb",
		"a<pre>\nif x:\n  <i>y</i>\n</pre>b  c":                            "a\nif x:\n  y\nb c",
		"<!DOCTYPE html><html><head><title>T</title></head><body>a</body>": "T\na",
		"</script></pre>a  b<p class=\"cut off":                            "a b",
		strings.Repeat("<font>", 100_000) + "deep":                         "deep",
	} {
		if got := string(Text([]byte(source))); got != want {
			t.Errorf("%.80q gives %q, want %q", source, got, want)
		}
	}
}
