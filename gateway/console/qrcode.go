package console

import (
	"fmt"
	"image/color"
	"strings"

	"github.com/boombuler/barcode/qr"
)

// svgPath is the path data of a square SVG image.
type svgPath struct {
	Size int
	Path string
}

// qrCode returns an SVG path rather than an image, so that the content security policy need not allow data: URLs.
func qrCode(text string) (svgPath, error) {
	const quietZone = 4
	code, err := qr.Encode(text, qr.M, qr.Auto)
	if err != nil {
		return svgPath{}, err
	}
	var path strings.Builder
	size := code.Bounds().Dx()
	for y := range size {
		for x := range size {
			if color.GrayModel.Convert(code.At(x, y)) == (color.Gray{}) {
				fmt.Fprintf(&path, "M%d %dh1v1h-1z", x+quietZone, y+quietZone)
			}
		}
	}
	return svgPath{size + 2*quietZone, path.String()}, nil
}
