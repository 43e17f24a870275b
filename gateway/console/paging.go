package console

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// list is the response of every list RPC.
type list[Item any] interface {
	GetItems() []Item
	GetNextCursor() string
}

// listing is one page of a list.
type listing[Item any] struct {
	Items []Item
	// First and Next are the URLs of those pages, or empty.
	First, Next string
}

const (
	pageSize    = 25
	maxPageSize = 200
)

func setPage(in proto.Message, cursor string, limit int32) {
	m := in.ProtoReflect()
	m.Set(m.Descriptor().Fields().ByName("cursor"), protoreflect.ValueOfString(cursor))
	m.Set(m.Descriptor().Fields().ByName("limit"), protoreflect.ValueOfInt32(limit))
}

// listPage returns the page at the query's cursor. The other query parameters filter the list.
func listPage[Item any, In proto.Message, Out list[Item]](r *request, call rpc[In, Out], in In) (listing[Item], error) {
	query := r.req.URL.Query()
	for name := range query {
		if query.Get(name) == "" {
			query.Del(name)
		}
	}
	fixed := proto.Clone(in)
	if err := fill(in, query); err != nil {
		return listing[Item]{}, err
	}
	proto.Merge(in, fixed) // The query may not override what the caller set.
	setPage(in, query.Get("cursor"), pageSize)
	response, err := call(r.ctx, in)
	page := listing[Item]{Items: response.GetItems()}
	if query.Has("cursor") {
		query.Del("cursor")
		page.First = "?" + query.Encode()
	}
	if next := response.GetNextCursor(); next != "" {
		query.Set("cursor", next)
		page.Next = "?" + query.Encode()
	}
	return page, err
}

// listAll returns every page of a list. It is for lists that people maintain by hand, which stay short.
func listAll[Item any, In proto.Message, Out list[Item]](r *request, call rpc[In, Out], in In) ([]Item, error) {
	items := []Item{}
	for cursor := ""; ; {
		setPage(in, cursor, maxPageSize)
		response, err := call(r.ctx, in)
		if err != nil {
			return nil, err
		}
		items = append(items, response.GetItems()...)
		if cursor = response.GetNextCursor(); cursor == "" {
			return items, nil
		}
	}
}

// listOnce is [listAll] with the result cached in items, for a list that one page uses several times.
func listOnce[Item any, In proto.Message, Out list[Item]](items *[]Item, r *request, call rpc[In, Out], in In) (_ []Item, err error) {
	if *items == nil {
		*items, err = listAll(r, call, in)
	}
	return *items, err
}
