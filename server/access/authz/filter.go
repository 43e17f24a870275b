package authz

// scanRows is how many rows a list reads at once after its first read has had some left out.
const scanRows = 1000

// Collect returns up to limit visible rows of a list. next reads up to size rows that follow those it has read
// before, and returns the visible ones and how many it has read.
func Collect[Row any](limit int32, next func(size int32) (visible []Row, read int, err error)) ([]Row, error) {
	var list []Row
	for size := limit; ; size = scanRows {
		visible, read, err := next(size)
		if err != nil {
			return nil, err
		}
		if list = append(list, visible...); read < int(size) || len(list) >= int(limit) {
			return list[:min(len(list), int(limit))], nil
		}
	}
}
