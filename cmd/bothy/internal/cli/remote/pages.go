package remote

import (
	"context"
	"iter"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// pageSize is the largest page that the API allows.
const pageSize = 200

// Items yields the items of a list, page after page: all of them, or the first limit unless that is 0.
// An error is the last thing that it yields.
func (c *Client) Items(ctx context.Context, method string, first proto.Message, limit int) iter.Seq2[proto.Message, error] {
	return func(yield func(proto.Message, error) bool) {
		request, output := proto.Clone(first).ProtoReflect(), Method(method).Output()
		field := request.Descriptor().Fields().ByName
		size := pageSize
		if limit > 0 {
			size = min(size, limit)
		}
		request.Set(field("limit"), protoreflect.ValueOfInt32(int32(size)))
		for count := 0; ; {
			page := New(output)
			if err := c.Invoke(ctx, method, request.Interface(), page.Interface()); err != nil {
				yield(nil, err)
				return
			}
			items := page.Get(output.Fields().ByName("items")).List()
			for i := range items.Len() {
				if count++; !yield(items.Get(i).Message().Interface(), nil) || count == limit {
					return
				}
			}
			cursor := page.Get(output.Fields().ByName("next_cursor"))
			if cursor.String() == "" {
				return
			}
			request.Set(field("cursor"), cursor)
		}
	}
}

// List collects [Client.Items].
func List[Item proto.Message](ctx context.Context, c *Client, method string, request proto.Message, limit int) ([]Item, error) {
	var items []Item
	for item, err := range c.Items(ctx, method, request, limit) {
		if err != nil {
			return nil, err
		}
		items = append(items, item.(Item))
	}
	return items, nil
}
